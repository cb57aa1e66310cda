"""The options of ``drkit benchmark``."""

from argparse import ArgumentParser

from drkit.cli import handlers, shared_options
from drkit.cli.argument_types import parse_list

SUMMARY = "rank methods across data sets and seeds"
DETAILS = (
    "Without a suite file, the built-in data sets are used. Options override the top-level keys of "
    "the file. A run resumes from the results in its output directory."
)
POSITIONALS = "[SUITE]"


def configure_parser(parser: ArgumentParser) -> None:
    parser.set_defaults(handler=lambda options, console: handlers.run_benchmark(options, console))
    add = parser.add_argument
    help = "a TOML suite file to run, or an output directory to summarize"
    add("suite", nargs="?", metavar="SUITE", help=help)
    help = "such as pca,umap,my_method; or all"
    add("-m", "--methods", type=parse_list, action="extend", metavar="NAMES", help=help)
    help = "use only these data sets of the suite"
    add("--datasets", type=parse_list, action="extend", metavar="NAMES", help=help)
    help = "the base of the suite's data paths (default: the directory of the suite file)"
    add("--data-directory", metavar="DIRECTORY", help=help)
    flags, help = ("-k", "--components", "--n-components"), "the dimension (default: 2)"
    add(*flags, dest="n_components", type=int, metavar="K", help=help)

    add = shared_options.add_outputs(parser, "one row per data set, method and seed").add_argument
    help = "store each result here (default: NAME-results beside the suite file NAME.toml)"
    add("-d", "--output-directory", metavar="DIRECTORY", help=help)
    add("--report", metavar="FILE", help="write the leaderboard as an offline HTML page")
    help = "write the figures as PDF, and the tables as LaTeX and Markdown"
    add("--export", metavar="DIRECTORY", help=help)

    add = parser.add_argument_group("evaluation").add_argument
    add("--seeds", type=int, metavar="N", help="the number of seeds (default: 3)")
    add("--cv", type=int, metavar="N", help="the number of folds (default: 5)")
    add("--max-folds", type=int, metavar="N", help="score only this many of the folds")
    add("--max-rows", type=int, metavar="N", help="subsample each larger data set")
    help = "the quality measures (default: all local, global and label measures)"
    add("--measures", type=parse_list, action="extend", metavar="NAMES", help=help)
    shared_options.add_execution(parser, time_limit=True)

"""The options of ``drkit compare``."""

from argparse import ArgumentParser

from drkit.cli import handlers, report_output, shared_options
from drkit.cli.argument_types import parse_list

SUMMARY = "rank methods by held-out score and embedding quality"
DETAILS = "Imputation, scaling and each method are fitted inside every fold."
POSITIONALS = "TABLE"


def add_validation(parser: ArgumentParser) -> None:
    """Add the options that compare and tune share."""
    add = parser.add_argument_group("validation").add_argument
    help = "repeat with N permutations of the labels, for a p-value"
    add("--permutations", dest="n_permutations", type=int, metavar="N", help=help)
    add("--confusion", action="store_true", help="print the best result's confusion matrix")
    help = "do not group rows by repeating IDs, or exclude IDs and row counters"
    add("--no-detect-ids", dest="detect_ids", action="store_const", const=False, help=help)


def configure_parser(parser: ArgumentParser) -> None:
    parser.set_defaults(handler=lambda options, console: handlers.run_compare(options, console))
    shared_options.add_table(parser)
    flags = "-m", "--methods", "--method"
    help = "such as pca,srda,umap (default: a set that suits the table)"
    parser.add_argument(*flags, type=parse_list, action="extend", metavar="NAMES", help=help)
    shared_options.add_components(parser)
    help = "for each method that has it; or for one, as in tsne.perplexity=40"
    shared_options.add_params(parser, help)
    shared_options.add_metric(parser, "for the measures, and each method that has a metric")
    outputs = shared_options.add_outputs(parser, "the table of methods", "all embeddings")
    report_output.add_report_options(outputs)
    shared_options.add_scoring(parser)
    add_validation(parser)
    shared_options.add_preprocessing(parser)
    shared_options.add_reading(parser)
    shared_options.add_execution(parser, seed=True, time_limit=True)

"""The options of ``drkit tune``."""

from argparse import ArgumentParser

from drkit.cli import handlers, shared_options
from drkit.cli.commands.compare import add_validation

SUMMARY = "search a method's parameters"
DETAILS = "The reported score comes from nested cross-validation, so the search does not bias it."
POSITIONALS = "TABLE"


def configure_parser(parser: ArgumentParser) -> None:
    parser.set_defaults(handler=lambda options, console: handlers.run_tune(options, console))
    shared_options.add_table_and_method(parser)
    help = "values to try, as in -g k=2,5,10 (default: the method's search space)"
    shared_options.add_grid(parser, "-g", "--grid", help=help)
    parser.add_argument("--subsample", type=int, metavar="N", help="search on about N rows")
    shared_options.add_outputs(parser, "the score of each setting", "those scores")
    shared_options.add_scoring(parser)
    add_validation(parser)
    shared_options.add_preprocessing(parser)
    shared_options.add_reading(parser)
    shared_options.add_execution(parser, seed=True, time_limit=True)

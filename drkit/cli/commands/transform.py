"""The options of ``drkit transform``."""

from argparse import ArgumentParser

from drkit.cli import handlers, shared_options

SUMMARY = "embed new rows with a saved model"
DETAILS = shared_options.MODEL_DETAILS
POSITIONALS = "MODEL TABLE"


def configure_parser(parser: ArgumentParser) -> None:
    parser.set_defaults(handler=lambda options, console: handlers.run_transform(options, console))
    shared_options.add_model_and_table(parser)
    shared_options.add_outputs(parser, "the scores (default: CSV on stdout)")
    add = parser.add_argument_group("outliers (each option implies --outliers)").add_argument
    help = "add is_outlier, with T2 and Q or the distance to the training rows, and their limits"
    add("--outliers", action="store_true", help=help)
    help = "the fraction of ordinary rows that are flagged (default: 0.01)"
    add("--false-alarm-rate", type=float, metavar="P", help=help)
    help = "add each feature's contribution to each statistic"
    add("--contributions", action="store_true", default=None, help=help)
    shared_options.add_reading(parser)
    shared_options.add_streaming(parser)
    shared_options.add_execution(parser)

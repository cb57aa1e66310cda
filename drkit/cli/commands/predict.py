"""The options of ``drkit predict``."""

from argparse import ArgumentParser

from drkit.cli import handlers, shared_options

SUMMARY = "label new rows with a model saved from a labeled table"
DETAILS = shared_options.MODEL_DETAILS
POSITIONALS = "MODEL TABLE"


def configure_parser(parser: ArgumentParser) -> None:
    parser.set_defaults(handler=lambda options, console: handlers.run_predict(options, console))
    shared_options.add_model_and_table(parser)
    add = shared_options.add_outputs(parser, "the labels (default: CSV on stdout)").add_argument
    add("--probabilities", action="store_true", help="add the probability of each class")
    add("--distances", action="store_true", help="add the distance to each class centroid")
    rules = ["auto", "gaussian", "vote", "nearest", "centroid"]
    help = "how scores are classified (default: auto, the best rule on held-out training rows)"
    parser.add_argument("--rule", choices=rules, default="auto", help=help)
    shared_options.add_reading(parser)
    shared_options.add_streaming(parser)
    shared_options.add_execution(parser)

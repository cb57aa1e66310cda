"""The options of ``drkit dimension``."""

from argparse import ArgumentParser

from drkit.cli import handlers, shared_options

SUMMARY = "estimate the intrinsic dimension of a table"
DETAILS = shared_options.PREPROCESSING_DETAILS
POSITIONALS = "TABLE"


def configure_parser(parser: ArgumentParser) -> None:
    parser.set_defaults(handler=lambda options, console: handlers.run_dimension(options, console))
    shared_options.add_table(parser)
    help = "parallel (default), variance, elbow, mle, two_nn, cross_validation and others"
    parser.add_argument("-m", "--method", default="parallel", help=help)
    shared_options.add_params(parser, "a parameter of the estimator; see 'drkit methods NAME'")
    shared_options.add_outputs(parser, "the curve of the estimator", "that curve")
    shared_options.add_preprocessing(parser, weights=False)
    shared_options.add_reading(parser)
    shared_options.add_execution(parser, seed=True, scheduler=False)

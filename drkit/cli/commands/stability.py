"""The options of ``drkit stability``."""

from argparse import ArgumentParser

from drkit.cli import handlers, shared_options

SUMMARY = "measure how an embedding varies with the seed and a parameter"
DETAILS = "Agreement is 1 between equal embeddings, and 0 by chance."
POSITIONALS = "TABLE"


def configure_parser(parser: ArgumentParser) -> None:
    parser.set_defaults(handler=lambda options, console: handlers.run_stability(options, console))
    shared_options.add_table_and_method(parser)
    help = "one parameter's values (default: the method's main parameter)"
    shared_options.add_grid(parser, "--sweep", help=help)
    add = parser.add_argument
    add("--seeds", dest="n_seeds", type=int, metavar="N", help="fits at each value (default: 3)")
    add("--clusters", dest="n_clusters", type=int, metavar="N", help="clusters in each embedding")
    shared_options.add_target(parser)
    shared_options.add_outputs(parser, "the agreement at each value", "that agreement")
    shared_options.add_preprocessing(parser)
    shared_options.add_reading(parser)
    shared_options.add_execution(parser, seed=True, time_limit=True)

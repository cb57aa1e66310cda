"""The options of ``drkit reduce``."""

from argparse import ArgumentParser

from drkit.cli import handlers, report_output, shared_options
from drkit.cli.argument_types import parse_list

SUMMARY = "reduce a table to a few columns"
DETAILS = shared_options.PREPROCESSING_DETAILS
POSITIONALS = "TABLE"


def configure_parser(parser: ArgumentParser) -> None:
    parser.set_defaults(handler=lambda options, console: handlers.run_reduce(options, console))
    shared_options.add_table_and_method(parser)
    scores = "the scores (default: CSV on stdout)"
    outputs = shared_options.add_outputs(parser, scores, "the embedding")
    report_output.add_report_options(outputs)
    add = outputs.add_argument
    add("--plot-ids", action="store_true", help="annotate the points with their IDs")
    add("--save", metavar="FILE", help="save the model, for transform and predict")
    add("--save-schema", metavar="FILE", help="write how the table was read, to edit for --schema")
    add("--pcs", type=int, metavar="N", help="add the first N principal components to the scores")
    add("--loadings", metavar="FILE", help="write each feature's loading on each axis")
    add("--diagnostics", metavar="FILE", help="write diagnostics such as variances and stress")
    help = "columns that form the second table of canonical_correlation or pls"
    parser.add_argument("--view", type=parse_list, metavar="COLUMNS", help=help)
    shared_options.add_target(parser)
    help = "stream the file, and fit a method that cannot stream on N of its rows"
    parser.add_argument("--sample-rows", type=int, metavar="N", help=help)
    shared_options.add_preprocessing(parser)
    shared_options.add_reading(parser)
    shared_options.add_streaming(parser)
    shared_options.add_execution(parser, seed=True)

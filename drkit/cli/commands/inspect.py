"""The options of ``drkit inspect``."""

from argparse import ArgumentParser

from drkit.cli import handlers, shared_options

SUMMARY = "check a table, and suggest methods"
DETAILS = "It reports missing values, label leakage, outliers and structure, and changes nothing."
POSITIONALS = "TABLE"


def configure_parser(parser: ArgumentParser) -> None:
    parser.set_defaults(handler=lambda options, console: handlers.run_inspect(options, console))
    shared_options.add_table(parser)
    shared_options.add_outputs(parser, "the statistics of each column")
    shared_options.add_reading(parser)

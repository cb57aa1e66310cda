"""The options of ``drkit methods``."""

from argparse import ArgumentParser

from drkit.cli import handlers

SUMMARY = "list the methods, or describe one"
DETAILS = "Plugins are included."
POSITIONALS = "[NAME]"


def configure_parser(parser: ArgumentParser) -> None:
    parser.set_defaults(handler=lambda options, console: handlers.run_methods(options, console))
    parser.add_argument("name", nargs="?", metavar="NAME", help="a method or dimension estimator")

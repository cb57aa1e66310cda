"""The options of ``drkit plugins``."""

from argparse import ArgumentParser

from drkit.cli import handlers

SUMMARY = "list, create or check plugins"
DETAILS = (
    "'list' shows each distribution with its methods and load errors. 'new NAME' writes a package "
    "with a method called NAME. 'check NAME' runs the conformance kit on an installed "
    "distribution, entry point or method."
)
POSITIONALS = "{list,new,check} [NAME]"


def configure_parser(parser: ArgumentParser) -> None:
    parser.set_defaults(handler=lambda options, console: handlers.run_plugins(options, console))
    parser.add_argument("action", choices=["list", "new", "check"], help="what to do")
    parser.add_argument("name", nargs="?", metavar="NAME", help="for new and check")

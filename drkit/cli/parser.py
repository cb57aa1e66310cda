"""The top-level argument parser."""

import argparse
from typing import Any, NoReturn

from drkit.cli.commands import (
    benchmark,
    compare,
    dimension,
    inspect,
    methods,
    plugins,
    predict,
    reduce,
    stability,
    transform,
    tune,
)
from drkit.errors import DrkitError

_COMMANDS = (
    reduce,
    transform,
    predict,
    compare,
    benchmark,
    inspect,
    dimension,
    tune,
    stability,
    methods,
    plugins,
)


class UsageError(DrkitError):
    """The command line is malformed."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See '{self.prog} --help'.")


class _VersionAction(argparse.Action):
    """Like ``action="version"``, but reads the package metadata only when it is invoked."""

    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"drkit {version('drkit')}")
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="drkit",
        description="Reduce a wide table to a few columns that can be trusted.",
        epilog="Try it: drkit reduce demo --method tsne -o scores.csv --plot embedding.png",
    )
    parser.add_argument("--version", action=_VersionAction, nargs=0, help="print the version")
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND")
    for command in _COMMANDS:
        name, summary = command.__name__.rpartition(".")[2], command.SUMMARY
        subparser = subparsers.add_parser(
            name,
            help=summary,
            usage=f"drkit {name} {command.POSITIONALS} [options]",
            description=f"{summary[0].upper()}{summary[1:]}. {command.DETAILS}",
            allow_abbrev=False,
        )
        command.configure_parser(subparser)
        add_option = subparser.add_argument_group("messages").add_argument
        add_option("--json", action="store_true", help="print the result as one JSON object")
        add_option("-q", "--quiet", action="store_true", help="log only warnings and errors")
        add_option("--traceback", action="store_true", help="show where an error was raised")
    return parser

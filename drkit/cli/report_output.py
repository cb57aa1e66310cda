"""The option --report of the commands that write an HTML page."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from drkit.cli.console import Console, format_message
from drkit.errors import InputError


def add_report_options(group: Any) -> None:
    help = "write an offline HTML page that explains each embedding; it holds the table's values"
    group.add_argument("--report", metavar="FILE", help=help)
    help = "omit the features and the other input columns from the page"
    group.add_argument(
        "--no-feature-values", dest="feature_values", action="store_false", help=help
    )


def check_report_options(options: Namespace) -> None:
    if not (options.report or options.feature_values):
        raise InputError("--no-feature-values needs --report.")


def write_report(options: Namespace, console: Console, *arguments: Any) -> None:
    """Write --report, if it is set, from the positional ``arguments`` of `build_report`."""
    if not options.report:
        return
    from drkit.plot.report import build_report  # drkit.plot is slow to import.

    source = Path(options.table).name
    report = build_report(*arguments, feature_values=options.feature_values, source=source)
    report.save(options.report, format_message)
    console.log_info(f"Wrote {options.report}")

"""The command line.

``commands`` declares each subcommand's options, and imports no numerical library. ``handlers``
runs the subcommands, and is loaded lazily.
"""

import atexit
import gc
import os
import sys
import warnings
from collections.abc import Sequence

from drkit.cli.console import Console, format_message
from drkit.cli.parser import UsageError, build_parser
from drkit.errors import DrkitError, DrkitWarning


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status: 2 for a usage error, and 1 for any other error."""
    # Skips the garbage collection at exit, which takes a tenth of a second with all libraries.
    atexit.register(gc.freeze)
    options = None
    try:
        parser = build_parser()
        options = parser.parse_args(arguments)
        if options.command is None:
            parser.print_help()
            return 0
        console = Console(quiet=options.quiet, as_json=options.json)
        with warnings.catch_warnings():
            warnings.showwarning = lambda warning, *_: console.report_warning(
                warning.args[0] if isinstance(warning, DrkitWarning) else str(warning)
            )
            options.handler(options, console)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _report_error("Interrupted.", 130)
    except BrokenPipeError:  # The consumer, such as head, has closed the pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141  # 128 + SIGPIPE
    except Exception as error:
        if options is not None and options.traceback:
            raise
        if isinstance(error, DrkitError):
            return _report_error(error.message, 2 if isinstance(error, UsageError) else 1)
        return _report_error(f"{type(error).__name__}: {error} (--traceback shows where)", 1)
    return 0


def _report_error(message: str, exit_status: int) -> int:
    """Print the message as one line on stderr, and return ``exit_status``."""
    print("drkit: error:", *format_message(message).splitlines(), file=sys.stderr)
    return exit_status

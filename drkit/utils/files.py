"""Validation of output paths, and atomic file writes."""

import os
import secrets
import shutil
import signal
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import FrameType
from typing import BinaryIO

from drkit.errors import DrkitError, InputError

type FilePath = str | os.PathLike[str]

# Temporary files that may exist, with the ID of the process that owns each. A forked child
# inherits this mapping and the SIGTERM handler, and must not remove its parent's files.
_temporary_files: dict[Path, int] = {}


def check_output_path(path: FilePath, inputs: Iterable[FilePath | None] = ()) -> None:
    """Raise an InputError if ``path`` cannot be written, or is one of ``inputs``."""
    target = Path(path).expanduser()
    directory = target.resolve().parent
    sources = [Path(source).expanduser() for source in inputs if source is not None]
    if target.exists() and not target.is_file():
        cause = "it is a directory or a device, not a file"
    elif not directory.is_dir():
        cause = f"there is no directory {directory}"
    elif not os.access(directory, os.W_OK | os.X_OK):
        cause = f"the directory {directory} is read-only"
    elif target.exists() and any(s.exists() and target.samefile(s) for s in sources):
        cause = "it is also an input. Choose another name"
    else:
        return
    raise InputError(f"Cannot write {path}: {cause}.")


@contextmanager
def atomic_write(path: FilePath) -> Iterator[BinaryIO]:
    """Yield a binary stream that replaces the file at ``path`` if the block raises no error.

    On Linux the data goes to a file that has no name until it is complete, so a process that is
    killed meanwhile leaves nothing behind. Where the system or the file system (such as NFS) has
    no unnamed files, it goes to a hidden ``.part`` file, which `_remove_on_exit` guards.
    """
    target = Path(path).expanduser().resolve()
    temporary_path = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.part")
    try:
        if target.exists() and not target.is_file():
            raise DrkitError(f"Cannot write {path}: it is a directory or a device, not a file.")
        with ExitStack() as cleanup:
            if not (unnamed_file := _open_unnamed_file(target.parent)):
                cleanup.enter_context(_remove_on_exit(temporary_path))
            with unnamed_file or temporary_path.open("x+b") as stream:
                yield stream
                _flush_to_disk(stream)
                if unnamed_file:
                    # A link cannot replace an existing file, so it takes a temporary name first.
                    cleanup.enter_context(_remove_on_exit(temporary_path))
                    _link_unnamed_file(stream, temporary_path)
            if target.exists():
                shutil.copymode(target, temporary_path)
            temporary_path.replace(target)
    except OSError as error:
        raise DrkitError(f"Cannot write {path}: {error.strerror or error}.") from error


def _flush_to_disk(stream: BinaryIO) -> None:
    stream.flush()
    os.fsync(stream.fileno())


def _open_unnamed_file(directory: Path) -> BinaryIO | None:
    with suppress(AttributeError, OSError):  # No O_TMPFILE on this system or file system.
        return open(os.open(directory, os.O_TMPFILE | os.O_RDWR, 0o666), "r+b")
    return None


def _link_unnamed_file(stream: BinaryIO, path: Path) -> None:
    try:
        os.link(f"/proc/self/fd/{stream.fileno()}", path, follow_symlinks=True)
    except OSError:  # /proc is not mounted, or hard links are forbidden.
        stream.seek(0)
        with path.open("xb") as copy:
            shutil.copyfileobj(stream, copy)
            _flush_to_disk(copy)


@contextmanager
def _remove_on_exit(path: Path) -> Iterator[None]:
    """Remove ``path`` when the block ends, or when SIGTERM's default action would end the process.

    A handler that the application has set is left in place.
    """
    _temporary_files[path], owns_handler = os.getpid(), False
    try:
        if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            with suppress(ValueError):  # Only the main thread can set a handler.
                signal.signal(signal.SIGTERM, _handle_sigterm)
                owns_handler = True
        yield
    finally:
        with suppress(OSError):  # The file was renamed, or could not be created.
            path.unlink()
        del _temporary_files[path]
        if owns_handler and signal.getsignal(signal.SIGTERM) is _handle_sigterm:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _handle_sigterm(signal_number: int, frame: FrameType | None) -> None:
    for path, process_id in list(_temporary_files.items()):
        if process_id == os.getpid():
            with suppress(OSError):
                path.unlink()
    signal.signal(signal_number, signal.SIG_DFL)
    signal.raise_signal(signal_number)

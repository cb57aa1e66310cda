"""Child interpreters that exchange pickled messages with their parent.

The messages use two dedicated pipes, not the standard streams. Nothing that the child prints can
corrupt them, including the output of a ``sitecustomize`` module or a ``.pth`` file at start-up.
"""

import os
import pickle
import pkgutil
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self

if sys.platform == "win32":
    import msvcrt

#: What `Channel` raises when either end is closed. ValueError is for I/O on a closed file.
CHANNEL_ERRORS = (EOFError, OSError, ValueError, pickle.UnpicklingError)

# The arguments are the entry point, two pipe handles, and the entries of the parent's sys.path.
_BOOTSTRAP_CODE = (
    f"import sys; sys.path[:] = sys.argv[4:]; from {__name__} import run_entry_point; "
    "run_entry_point(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))"
)
_STDOUT_DESCRIPTOR, _STDERR_DESCRIPTOR = 1, 2


class Channel:
    """One end of a two-way connection that carries pickled objects. It owns both descriptors."""

    def __init__(self, read_descriptor: int, write_descriptor: int) -> None:
        self._reader = os.fdopen(read_descriptor, "rb")
        self._writer = os.fdopen(write_descriptor, "wb")

    def send(self, message: object) -> None:
        """Write one message. Raises one of `CHANNEL_ERRORS` if the other end is closed."""
        pickle.dump(message, self._writer, pickle.HIGHEST_PROTOCOL)
        self._writer.flush()

    def receive(self) -> Any:
        """Block until a message arrives. Raises one of `CHANNEL_ERRORS` if none can arrive."""
        return pickle.load(self._reader)

    def close(self) -> None:
        for stream in (self._writer, self._reader):
            with suppress(OSError):  # Flushing to a dead process fails.
                stream.close()


class ChildProcess:
    """A new interpreter with the caller's ``sys.path``, which never imports ``__main__``.

    The child's stdin is empty. Its start-up output on stdout is discarded, and its later output
    goes to stderr. Leaving a ``with`` block calls `close`.

    Parameters
    ----------
    entry_point : str
        ``"package.module:function"``. The child calls the function with its `Channel`.
    environment : mapping of str to str, optional
        Variables that extend or override ``os.environ``.
    discard_output : bool, default=False
        Whether to discard the child's stderr instead of sharing the caller's.

    Attributes
    ----------
    channel : Channel
        The parent's end of the connection.
    process : subprocess.Popen
        The running interpreter.
    """

    def __init__(
        self,
        entry_point: str,
        environment: Mapping[str, str] | None = None,
        *,
        discard_output: bool = False,
    ) -> None:
        _reserve_standard_descriptors()
        (child_read, parent_write), (parent_read, child_write) = os.pipe(), os.pipe()
        self.channel = Channel(parent_read, parent_write)
        try:
            handles, inheritance_options = _share_descriptors(child_read, child_write)
            arguments = map(str, [entry_point, *handles, *sys.path])
            self.process = subprocess.Popen(
                [sys.executable, "-c", _BOOTSTRAP_CODE, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL if discard_output else None,
                env={**os.environ, **(environment or {})},
                **inheritance_options,
            )
        except BaseException:
            self.channel.close()
            raise
        finally:  # With these open, the parent would not see end-of-file when the child dies.
            os.close(child_read)
            os.close(child_write)

    def close(self) -> int:
        """Kill the process if it is running, close the channel, and return the exit code."""
        self.process.kill()
        self.channel.close()
        return self.process.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()


def run_entry_point(entry_point: str, read_handle: int, write_handle: int) -> None:
    """Open the child's end of the channel and pass it to ``entry_point``."""
    descriptors = [read_handle, write_handle]
    if sys.platform == "win32":
        descriptors = [msvcrt.open_osfhandle(handle, 0) for handle in descriptors]
    for descriptor in descriptors:  # A grandchild must not keep the pipes open.
        os.set_inheritable(descriptor, False)
    sys.stdout.flush()
    with suppress(OSError):  # A process without a console has no stderr.
        os.dup2(_STDERR_DESCRIPTOR, _STDOUT_DESCRIPTOR)
    pkgutil.resolve_name(entry_point)(Channel(*descriptors))


def _reserve_standard_descriptors() -> None:
    """Open the null device on closed standard descriptors, so that no pipe gets their numbers."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= _STDERR_DESCRIPTOR:
        pass
    os.close(descriptor)


def _share_descriptors(*descriptors: int) -> tuple[list[int], dict[str, Any]]:
    """Return the descriptors' handles in the child, and the `Popen` options that pass them."""
    if sys.platform == "win32":
        handles = [msvcrt.get_osfhandle(descriptor) for descriptor in descriptors]
        for handle in handles:
            os.set_handle_inheritable(handle, True)
        startup_info = subprocess.STARTUPINFO(lpAttributeList={"handle_list": handles})
        return handles, {"startupinfo": startup_info}
    return list(descriptors), {"pass_fds": descriptors}

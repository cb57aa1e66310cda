"""Decorators for numba kernels: serial, GIL-free, and cached on disk where possible.

numba validates its cache against the kernel's own file only, although the machine code also holds
the constants, helpers and intrinsics of other files. Here the cache stamp covers every source file
of drkit and of the kernel's top-level package.
"""

import hashlib
import os
import pickle
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

from drkit.numerics.runtime import IMPORT_TIME_NS

# Every fast-math flag but "no NaN" and "no infinity": kernels use infinity as a sentinel.
_FAST_MATH = {"afn", "arcp", "contract", "nsz", "reassoc"}


def jit_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function with numba at its first call, as a kernel for `run_blocks`.

    The kernel is serial, releases the GIL, may reorder floating-point sums, and follows NumPy on
    division by zero. Its machine code is cached on disk until a source file of drkit or of the
    function's top-level package changes. Code from any other package is not tracked.
    """
    kernel = numba.njit(
        nogil=True, fastmath=_FAST_MATH, error_model="numpy", no_cfunc_wrapper=True
    )(function)
    with suppress(RuntimeError):  # There is no source file, or no writable cache directory.
        kernel._cache = _KernelCache(function)
    return cast(Function, kernel)


def jit_inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a small helper function into each `jit_kernel` that calls it."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))


@cache
def compute_source_digest(package: str = "drkit") -> str:
    """Hash the sources of an imported top-level package or module, once per process."""
    digest = hashlib.sha256()
    for name, path in sorted(_find_source_files(package)):
        with open(path, "rb", buffering=0) as file:
            digest.update(os.fsencode(name) + b"\0" + file.readall() + b"\0")
    return digest.hexdigest()


def _find_source_files(package: str) -> Iterator[tuple[str, str]]:
    """Yield the relative name and the path of each source file, lazy-import stubs included."""
    module = sys.modules[package]
    if not hasattr(module, "__path__"):
        yield "", str(module.__file__)
    for root in getattr(module, "__path__", ()):
        for directory, children, names in os.walk(root, followlinks=True):
            children[:] = (
                name for name in children if name.isidentifier() and name != "__pycache__"
            )
            for name in names:
                if name.endswith((".py", ".pyi")) and not name.startswith("."):
                    path = os.path.join(directory, name)
                    yield path.removeprefix(root), path


class _KernelCache(FunctionCache):  # type: ignore[misc]
    """A damaged or unwritable cache costs a compilation, never the result."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _CacheEntries(function, self._impl.locator)

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(Exception):
            return super().load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, compiled)


class _CacheEntries:
    """Stores each compiled signature in one file, whose name holds the stamp and the key.

    This replaces numba's index, which is written before the data and reuses the names of data
    files, so that a failed write or a race can leave it pointing at other code.
    """

    def __init__(self, function: Callable[..., Any], locator: Any) -> None:
        code = function.__code__
        self.source_path, self.source_stamp = code.co_filename, locator.get_source_stamp()
        self.identity = function.__module__, function.__qualname__, code.co_firstlineno
        # Under "python -m", only __package__ names the package.
        parent = function.__globals__.get("__package__") or function.__module__
        self.packages = "drkit", parent.partition(".")[0]
        self.directory = Path(locator.get_cache_path())
        interpreter = sys.implementation.cache_tag + getattr(sys, "abiflags", "")
        self.prefix = f"{Path(self.source_path).stem}.drkit-{interpreter}."

    def load(self, key: object) -> Any:
        if (path := self._find_entry(key)) and path.exists():
            stored_key, data = pickle.loads(path.read_bytes())
            return data if stored_key == key else None
        return None

    def save(self, key: object, data: object) -> None:
        if path := self._find_entry(key):
            self.flush(keep_prefix=self._compute_stamped_prefix())
            temporary_path = path.with_suffix(f".{uuid.uuid4().hex[:16]}.tmp")
            try:
                temporary_path.write_bytes(dumps((key, data)))
                temporary_path.replace(path)
            finally:
                temporary_path.unlink(missing_ok=True)

    def flush(self, keep_prefix: str | tuple[()] = ()) -> None:
        """Delete the entries of the kernel's module, including those of removed kernels."""
        for path in self.directory.iterdir():
            if path.name.startswith(self.prefix) and not path.name.startswith(keep_prefix):
                with suppress(OSError):
                    path.unlink()

    def _find_entry(self, key: object) -> Path | None:
        """Return the path for a key, or None if the stamp may not describe the loaded code."""
        name = f"{self._compute_stamped_prefix()}{_hash_repr((self.identity, key))}.nbc"
        # Check after hashing, so that a change during the hashing is noticed too.
        return None if self._has_loaded_source_changed() else self.directory / name

    def _compute_stamped_prefix(self) -> str:
        digests = [compute_source_digest(package) for package in self.packages]
        return f"{self.prefix}{_hash_repr((digests, self.source_stamp, numba.__version__))}."

    def _has_loaded_source_changed(self) -> bool:
        """Detect an upgrade or an edit under the running process."""
        paths = [
            getattr(module, "__file__", None)
            for name, module in sys.modules.copy().items()
            if name.startswith(self.packages) and name.partition(".")[0] in self.packages
        ]
        # An installer may preserve the modification time, but cannot set the change time.
        statuses = map(os.stat, filter(None, [self.source_path, *paths]))
        return any(max(item.st_mtime_ns, item.st_ctime_ns) > IMPORT_TIME_NS for item in statuses)


def _hash_repr(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]

"""The objects that pass between the caller and its worker processes.

A message is a tuple that starts with its kind.

==============================  ==============================================================
Request                         Replies
==============================  ==============================================================
``"load", cwd, path, content``  ``"loaded", is_code_current``
``"run", pickled_call``         any number of ``"clock", elapsed_seconds`` (None while paused),
                                then ``"result", bytes or Failure`` or ``"missing", module``
``("release",)``                none
==============================  ==============================================================
"""

import io
import pickle
import secrets
import sys
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cache
from types import FunctionType, ModuleType
from typing import Any, Literal, Self

import cloudpickle

from drkit.errors import DrkitError, InputError

type PickledCall = tuple[bytes, bytes]  # The function and its job.


@dataclass(frozen=True)
class Failure:
    """The reason that a job returned no result."""

    status: Literal["failed", "crashed", "timeout"]
    reason: str

    @classmethod
    def from_error(cls, error: BaseException) -> Self:
        """Describe an exception on one line, with its type unless it is a `DrkitError`."""
        if isinstance(error, DrkitError) and error.parameters:
            return cls("failed", error.message)
        prefix = "" if isinstance(error, DrkitError) else f"{type(error).__name__}: "
        return cls("failed", " ".join(f"{prefix}{error}".split()))


@dataclass(eq=False)
class SharedPayload:
    """The pickled data of one run, which is sent to each worker once."""

    content: bytes
    time_limit: float | None
    run_id: str = field(default_factory=secrets.token_hex)
    #: For each job group, the index and the failure of a job that failed on this machine.
    failures: dict[Hashable, tuple[int, Failure]] = field(default_factory=dict)
    is_canceled: bool = False

    def __sizeof__(self) -> int:
        return len(self.content)  # Dask estimates the transfer cost of a job from this.


def pickle_for_worker(value: Any) -> bytes:
    """Pickle a value, including code that a worker cannot import, such as a notebook's classes."""
    stream = io.BytesIO()
    try:
        _Pickler(stream).dump(value)
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(f"The object cannot be sent to a worker process: {error}.") from error
    return stream.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type | FunctionType):
            module = sys.modules.get(value.__module__)
            if isinstance(module, ModuleType) and _is_loaded_by_path(module):
                cloudpickle.register_pickle_by_value(module)
        return super().reducer_override(value)


@cache
def _is_loaded_by_path(module: ModuleType) -> bool:
    """Return whether the module has a file but no importable name, like a test under pytest."""
    if not getattr(module, "__file__", None) or module.__name__ not in sys.modules:
        return False
    name, path = "", None
    for part in module.__name__.split("."):
        name = f"{name}.{part}" if name else part
        spec = next(filter(None, (finder.find_spec(name, path) for finder in sys.meta_path)), None)
        if spec is None:
            return True
        path = spec.submodule_search_locations or []
    return False

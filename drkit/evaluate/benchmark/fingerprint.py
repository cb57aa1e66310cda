"""Hash data, parameters and code, with the same result in every process.

A library is identified by its version. Other code is identified by its bytecode and by the globals
that it reads, so that an edit changes the hash of the methods that it affects, and of no other.
"""

import copyreg
import dataclasses
import hashlib
import inspect
import re
import sys
from collections.abc import Mapping
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from drkit.core.contract.component import Component
from drkit.evaluate.model_selection.candidates import is_transformer
from drkit.numerics import is_sparse

_SCALAR_TYPES = (type(None), bool, int, float, complex, str, bytes, np.generic, re.Pattern)
# The subpackages of drkit on which a result depends.
_COMPUTING_PACKAGES = ("core", "numerics", "evaluate")


def compute_fingerprint(*values: Any) -> str:
    """Return a hexadecimal hash of the values, and of the code of their classes."""
    return _hash_bytes(repr(_Describer().describe_value(values)).encode())


def _hash_bytes(content: Any) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


class _Describer:
    """Converts objects to nested lists whose ``repr`` has no address and a fixed order."""

    def __init__(self) -> None:
        self._ancestors: set[int] = set()
        self._visited_code: set[Any] = set()

    def describe_value(self, value: Any) -> Any:
        if isinstance(value, _SCALAR_TYPES):
            return value
        if id(value) in self._ancestors:
            return "cycle"
        self._ancestors.add(id(value))
        description = [self.describe_value(part) for part in self._list_parts(value)]
        self._ancestors.remove(id(value))
        return sorted(description, key=repr) if isinstance(value, set | frozenset) else description

    def _list_parts(self, value: Any) -> Any:
        match value:
            case np.ndarray() if value.dtype.hasobject:
                return value.tolist()
            case np.ndarray():
                return str(value.dtype), value.shape, _hash_bytes(value.ravel().view(np.uint8))
            case list() | tuple() | set() | frozenset():
                return value
            case Mapping():
                return value.items()
            case CodeType():
                return value.co_code, value.co_consts, value.co_names
            case ModuleType():
                return value.__name__, _get_library_version(value.__name__)
            case type() | FunctionType():
                return self._list_code_parts(value)
            case MethodType():
                return value.__func__, value.__self__
            case property():
                return [value.fget]
            case cached_property():
                return [value.func]
            case Component():
                return _list_component_parts(value)
        return _list_instance_parts(value)

    def _list_code_parts(self, value: type | FunctionType) -> list[Any]:
        name, wrapped = value.__qualname__, vars(value).get("__wrapped__")
        if version := _get_library_version(value.__module__ or ""):
            return [value.__module__, name, version]
        if value in self._visited_code:
            return [name]
        self._visited_code.add(value)
        if isinstance(value, type):
            members = {
                key: member
                for key, member in vars(value).items()
                if not key.startswith(("__", "_abc_")) or isinstance(member, FunctionType)
            }
            members.pop("__annotate_func__", None)
            return [name, value.__bases__, members]
        if wrapped and _get_library_version(value.__globals__.get("__name__", "")):
            return [wrapped]  # A library's decorator.
        names = _list_names(value.__code__)
        variables = dict(inspect.getclosurevars(value).nonlocals)
        variables |= {key: value.__globals__[key] for key in names if key in value.__globals__}
        defaults = value.__defaults__, value.__kwdefaults__
        return [name, value.__code__, defaults, variables, _list_attributes(variables, names)]


def _list_component_parts(component: Any) -> list[Any]:
    if is_transformer(component):
        return [component.build_transformer(), component.trait_overrides]
    # A fit may adapt a default to the data, but not the same value if it is set.
    return [type(component), dict(component), component.model_fields_set]


def _list_instance_parts(value: Any) -> Any:
    if is_sparse(value):
        matrix = value.tocsr()
        return matrix.shape, matrix.data, matrix.indices, matrix.indptr
    if dataclasses.is_dataclass(value):
        fields = [field.name for field in dataclasses.fields(value) if field.init]
        return type(value), {name: getattr(value, name) for name in fields}
    if hasattr(value, "get_params"):
        return (
            type(value),
            value.get_params(deep=False),
            getattr(value, "_sklearn_output_config", 0),
        )
    if hasattr(value, "__wrapped__"):  # A static method, a cached function or a numba kernel.
        return [value.__wrapped__]
    try:
        if _get_library_version(type(value).__module__):
            cloudpickle.dumps(value)  # If a part is a resource, others may hold its address.
        reducer = copyreg.dispatch_table.get(type(value))  # As pickle does, such as for a ufunc.
        reduction = reducer(value) if reducer else value.__reduce_ex__(4)
    except Exception:  # It is a resource of this process, such as a lock or a loaded library.
        return [type(value)]
    return [reduction] if isinstance(reduction, str) else reduction


def _list_names(code: CodeType) -> list[str]:
    """List the global and attribute names in the code, and in the functions that it defines."""
    nested = [_list_names(item) for item in code.co_consts if isinstance(item, CodeType)]
    return sorted(set(code.co_names).union(*nested))


def _list_attributes(variables: Mapping[str, Any], names: list[str]) -> list[Any]:
    """List what expressions such as ``module.function`` can read from modules without a version."""
    attributes, pending, visited = [], list(variables.values()), set()
    while pending:
        module = pending.pop()
        if isinstance(module, ModuleType) and module not in visited:
            visited.add(module)
            if not _get_library_version(module.__name__):
                available = dir(module)  # Unlike vars, it lists the names of a lazy package.
                values = [getattr(module, name) for name in names if name in available]
                attributes += [value for value in values if not isinstance(value, ModuleType)]
                pending += values
    return attributes


def _get_library_version(module_name: str) -> str:
    """Return the version of the module's package, or "" if its code can change without one."""
    name = module_name.partition(".")[0]
    if name == "drkit":
        return _hash_own_source()
    if name in sys.stdlib_module_names:
        return "python"
    namespace = getattr(sys.modules.get(name), "__dict__", {})
    is_installed = re.search(r"(site|dist)-packages", namespace.get("__file__") or "")
    return str(getattr(sys.modules[name], "__version__", "")) if is_installed else ""


@cache
def _hash_own_source() -> str:
    root = Path(__file__).parents[2]
    paths = sorted(path for name in _COMPUTING_PACKAGES for path in (root / name).rglob("*.py"))
    return _hash_bytes("".join(path.read_text("utf-8") for path in paths).encode())

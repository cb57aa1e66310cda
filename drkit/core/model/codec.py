"""Encode a model's values as JSON nodes and a list of arrays, and decode them.

A node is a JSON scalar, a list (for a tuple), or an object whose "type" identifies its class.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import fields
from functools import cache
from typing import Any

import numpy as np

from drkit.core.contract.maps import Map
from drkit.core.contract.notes import Note
from drkit.core.inputs.encoding import CategoryEncoding
from drkit.core.inputs.normalization import Normalization
from drkit.core.inputs.preprocessing_steps import Preprocessing
from drkit.core.inputs.schema import TableSchema
from drkit.core.model.calibration import Calibration
from drkit.core.model.outlier_distance import DistanceStatistics
from drkit.core.model.outlier_subspace import SubspaceStatistics
from drkit.core.model.outliers import DeferredStatistics
from drkit.core.model.prediction import LabeledScores
from drkit.core.model.scalars import SCALAR_DECODERS, encode_scalar
from drkit.core.registry.discovery import get_registry
from drkit.errors import DrkitError, InputError
from drkit.numerics import Array, FittedMetric, Kernel, KnnGraph, is_sparse

# The fields of these records are part of the file format.
_RECORDS: dict[str, Any] = {
    "calibration": Calibration,
    "category_encoding": CategoryEncoding,
    "distance_statistics": DistanceStatistics,
    "fitted_metric": FittedMetric,
    "kernel": Kernel,
    "knn_graph": KnnGraph,
    "labelled_scores": LabeledScores,
    "normalization": Normalization,
    "note": Note,
    "preprocessing": Preprocessing,
    "subspace_statistics": SubspaceStatistics,
    "table_schema": TableSchema,
}
_RECORD_NAMES = {record: name for name, record in _RECORDS.items()}


class Encoder:
    """Convert values to nodes, and collect in ``arrays`` the arrays that they refer to."""

    def __init__(self) -> None:
        self.arrays: list[Array] = []
        self._indices_by_layout: dict[str, int] = {}

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"type": "float", "value": str(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, tuple | list):
            return [self.encode(item) for item in value]
        if isinstance(value, np.ndarray):
            return self._encode_array(value)
        if is_sparse(value):
            csr = value.tocsr()
            parts = self.encode([csr.data, csr.indices, csr.indptr])
            return {"type": "sparse", "shape": self.encode(csr.shape), "parts": parts}
        if isinstance(value, Mapping):
            return {"type": "mapping", "items": self.encode(list(value.items()))}
        if isinstance(value, Map):
            return self._encode_map(value.to_storable())
        if isinstance(value, DeferredStatistics):
            value = value.resolve_statistics()
        if type(value) in _RECORD_NAMES:
            return {"type": _RECORD_NAMES[type(value)], "fields": self._encode_fields(value)}
        if node := encode_scalar(value):
            return node
        if callable(value):
            name = getattr(value, "__name__", type(value).__name__)
            raise DrkitError(
                f"Cannot save the model: it holds the function {name!r}, and a model file has no "
                "code, so that loading it is safe. Use a named metric, or pickle the model."
            )
        raise DrkitError(
            f"Cannot save the model: it holds a {type(value).__name__}, and a model file takes "
            "only arrays, numbers, text, dates and mappings."
        )

    def _encode_fields(self, record: Any) -> dict[str, Any]:
        return {field.name: self.encode(getattr(record, field.name)) for field in fields(record)}

    def _encode_array(self, array: Array) -> dict[str, Any]:
        if array.dtype.kind in "OT":
            items = self.encode(array.ravel().tolist())
            return {"type": "objects", "shape": list(array.shape), "items": items}
        # Views of the same memory, such as training rows that two mappings hold, are stored once.
        layout = (array.ctypes.data, array.shape, array.strides, array.dtype)
        index = self._indices_by_layout.setdefault(str(layout), len(self.arrays))
        if index == len(self.arrays):
            self.arrays.append(array)
        return {"type": "array", "number": index, "shape": list(array.shape)}

    def _encode_map(self, mapping: Map) -> dict[str, Any]:
        for (package, key), map_type in get_registry().maps.items():
            if map_type is type(mapping):
                names = {"package": package, "key": key, "version": mapping.version}
                return {"type": "map", **names, "fields": self._encode_fields(mapping)}
        raise DrkitError(
            f"Cannot save the model: no installed method lists {type(mapping).__name__} in its "
            "map_types, so the file could not be read back."
        )


class Decoder:
    """Convert nodes to values. ``read_array`` loads an array by its index."""

    def __init__(self, read_array: Callable[[int], Array]) -> None:
        self._read_array = cache(read_array)

    def decode(self, node: Any) -> Any:
        if isinstance(node, list):
            return tuple(self.decode(item) for item in node)
        if not isinstance(node, dict):
            return node
        match node["type"]:
            case kind if kind in SCALAR_DECODERS:
                return SCALAR_DECODERS[kind](node["value"])
            case "mapping":
                return dict(self.decode(node["items"]))
            case "objects":
                return np.fromiter(self.decode(node["items"]), object).reshape(node["shape"])
            case "array":
                array = self._read_array(node["number"])
                if list(array.shape) != node["shape"]:
                    raise ValueError("an array has the wrong shape")
                return array
            case "sparse":
                from scipy.sparse import csr_array

                matrix = csr_array(self.decode(node["parts"]), shape=tuple(node["shape"]))
                matrix.check_format(full_check=True)
                return matrix
            case "map":
                return self._decode_map(node)
            case record:
                return _RECORDS[record](**self._decode_fields(node))

    def _decode_fields(self, node: dict[str, Any]) -> dict[str, Any]:
        return {name: self.decode(value) for name, value in node["fields"].items()}

    def _decode_map(self, node: dict[str, Any]) -> Map:
        package, key, version = node["package"], node["key"], node["version"]
        map_type = get_registry().maps.get((package, key))
        if map_type is None or version > map_type.version:
            raise InputError(
                f"This model needs the mapping {key!r} in version {version}. "
                f"Install or upgrade the package {package!r}."
            )
        stored = self._decode_fields(node)
        if version < map_type.version:
            stored = map_type.upgrade(stored, version)
        return map_type(**stored)

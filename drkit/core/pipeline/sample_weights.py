"""Validate ``sample_weight``: how often each row counts."""

from typing import Any

import numpy as np

from drkit.core.contract.component import Component
from drkit.core.registry.discovery import get_registry
from drkit.errors import InputError, Parameter, format_list
from drkit.numerics import Array

_PARAMETER = Parameter("sample_weight")


def read_sample_weights(values: Any, method: Component, is_sample: bool = False) -> Array | None:
    """Return a float64 copy of the weights. With ``is_sample``, they are those of some rows."""
    if values is None:
        return None
    if not method.get_active_traits().weights:
        names = sorted(name for name, m in get_registry().methods.items() if m.traits.weights)
        raise InputError(
            t"{method.name} takes no {_PARAMETER}. These methods do: {', '.join(names)}."
        )
    try:
        weights = np.asarray(values).astype(np.float64, casting="same_kind")
    except (TypeError, ValueError) as error:
        raise InputError(t"{_PARAMETER} must hold real numbers ({error}).") from error
    if weights.ndim != 1:
        raise InputError(t"{_PARAMETER} must have one value per row; got shape {weights.shape}.")
    if len(invalid := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
        raise InputError(
            t"{_PARAMETER} must be finite and non-negative; see the rows at index "
            t"{format_list(invalid)}."
        )
    if np.count_nonzero(weights) < 2:
        raise InputError(t"{_PARAMETER} must be above zero for at least two rows.")
    # Below 2, the denominator of a sample variance would be less than 1.
    if not is_sample and weights.sum() < 2:
        raise InputError(
            t"{_PARAMETER} says how often each row counts, and sums to only {weights.sum():g}. "
            t"Divide relative weights by their mean."
        )
    return weights

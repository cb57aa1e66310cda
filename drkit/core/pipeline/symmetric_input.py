"""Keep a table of distances, correlations or similarities from being taken for features."""

from contextlib import suppress
from typing import Any

from drkit.core.contract.method import Method
from drkit.core.inputs.table import Table
from drkit.errors import InputError, Parameter

_DESCRIPTIONS = {
    "distances": ("distance", "Choose a method that takes distances, such as mds or umap"),
    "correlations": ("correlation", "Pass the observations from which it was computed"),
    "similarities": ("similarity", "If it is a kernel, set a method's kernel to 'precomputed'"),
}


def adapt_method(X: Any, method: Method) -> Method:
    """Return ``method``, with the metric "precomputed" if ``X`` is a Table of distances.

    It raises if ``method`` would take the rows of a symmetric matrix for samples, unless the user
    set its metric.
    """
    content = X.schema.content if isinstance(X, Table) and X.schema else "features"
    if content == "features" or method.pairwise or "metric" in method.model_fields_set:
        return method
    if content == "distances" and "metric" in type(method).model_fields:
        with suppress(InputError):  # Not every method with a metric accepts this one.
            return method.with_params(metric="precomputed")
    noun, advice = _DESCRIPTIONS[content]
    raise InputError(
        t"The table is a {noun} matrix: it is symmetric, "
        t"with the same names on both axes. {method.name} needs samples x features. "
        t"{advice}. To take its rows as samples anyway, read it with "
        t"{Parameter('features', '2:last')}."
    )

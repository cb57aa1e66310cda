"""Reject a table of distances, correlations or similarities where only features make sense."""

from typing import Any

from drkit.core.inputs.table import Table
from drkit.errors import InputError, Parameter

_ADVICE = {
    "distances": "Reduce it with mds first, and pass the coordinates",
    "correlations": "Pass the observations from which it was computed",
    "similarities": "If it is a kernel, reduce it with kernel_pca first, and pass the scores",
}


def reject_symmetric_table(X: Any) -> None:
    """Raise if ``X`` is a Table whose schema says that it holds values for pairs."""
    if isinstance(X, Table) and X.schema and (content := X.schema.content) != "features":
        raise InputError(
            t"The table holds {content}, not samples x features: it is symmetric, with the same "
            t"names on both axes. {_ADVICE[content]}. To take its rows as samples anyway, read it "
            t"with {Parameter('features', '2:last')}."
        )

"""drkit predict: classify new rows."""

from argparse import Namespace
from functools import partial
from typing import Any

from drkit.cli import outputs
from drkit.cli.console import Console
from drkit.cli.handlers.apply_model import apply_model, get_input_expression
from drkit.core.inputs.table import Table
from drkit.core.model.info import Info, load
from drkit.errors import InputError
from drkit.numerics import Array


def run_predict(options: Namespace, console: Console) -> None:
    info = load(options.model)
    if info.classes is None:
        raise InputError(f"{options.model} was fitted without class labels; reduce with --label.")
    rows = get_input_expression(info)
    script_line = f"labels = info.predict({rows}, {options.rule!r})"
    if options.probabilities:
        script_line += f"; probabilities = info.predict_proba({rows}, {options.rule!r})"
    apply_model(info, partial(_predict_block, info, options), script_line, options, console)


def _predict_block(info: Info, options: Namespace, block: Table) -> dict[str, Any]:
    results = {"predicted": info.predict(block, options.rule)}
    if options.probabilities:
        results |= _name_columns("probability of", info, info.predict_proba(block, options.rule))
    if options.distances:
        results |= _name_columns("distance to", info, info.class_distances(block))
    return outputs.prepend_metadata(block, results)


def _name_columns(prefix: str, info: Info, values: Array) -> dict[str, Array]:
    """Name each column of ``values``, of shape (n_rows, n_classes), after its class."""
    assert info.classes is not None
    columns = zip(info.classes, values.T, strict=True)
    return {f"{prefix} {label}": column for label, column in columns}

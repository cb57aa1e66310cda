"""drkit transform: compute the scores of new rows."""

from argparse import Namespace
from functools import partial
from typing import Any

from drkit.cli import outputs
from drkit.cli.console import Console, format_call
from drkit.cli.handlers.apply_model import apply_model, get_input_expression
from drkit.cli.inputs import get_explicit_options
from drkit.core.inputs.table import Table
from drkit.core.model.info import Info, load


def run_transform(options: Namespace, console: Console) -> None:
    info = load(options.model)
    rows = get_input_expression(info)
    script_line = f"scores = info.transform({rows})"
    keywords = get_explicit_options(options, "false_alarm_rate", "contributions")
    if options.outliers or keywords:
        process_block = partial(_transform_and_score_outliers, info, keywords)
        script_line += f"\noutliers = {format_call('info.score_outliers', rows, **keywords)}"
    else:
        process_block = partial(outputs.transform_block, {"dim": info})
    apply_model(info, process_block, script_line, options, console)


def _transform_and_score_outliers(
    info: Info, keywords: dict[str, Any], block: Table
) -> dict[str, Any]:
    frame = info.score_outliers(block, **keywords)
    columns = {str(name): column.to_numpy() for name, column in frame.items()}
    return outputs.prepend_metadata(block, {"dim": info.transform(block)} | columns)

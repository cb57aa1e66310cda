"""Time every method through every interface, on generated tables, beside its peer."""

import argparse
import contextlib
import io
import tempfile
import warnings
from functools import partial
from pathlib import Path

import drkit
from drkit import cli
from tests.benchmarks.sweep_peers import PEERS, build_new_rows, measure_ratios, measure_seconds
from tests.benchmarks.sweep_variants import AXES

SHAPES = {
    "tall": [(200, 30), (2_000, 30), (20_000, 30)],
    "medium": [(500, 150), (2_000, 150), (20_000, 150)],
    "wide": [(200, 3_000), (2_000, 3_000), (20_000, 1_000)],
}


def run_command_line(name, variant, directory):
    traits = drkit.methods()[name].traits
    targets = ["--view" if traits.y in ("numeric", "view") else "--exclude", "target1:target3"]
    label = ["--label" if traits.needs_y else "--exclude", "label"]
    files = [str(directory / "table.parquet"), "-o", str(directory / "scores.csv")]
    with contextlib.redirect_stderr(io.StringIO()) as stderr:
        options = [
            "-m",
            name,
            "-k",
            str(variant.n_components),
            "--no-standardize",
            *targets,
            *label,
        ]
        options += ["--metric", variant.metric] if variant.metric else []
        assert cli.main(["reduce", *files, *options]) == 0, stderr.getvalue()


def measure_method(name, variant, table, directory, options):
    (X, labels, targets), traits = table, drkit.methods()[name].traits
    k, params = variant.n_components, variant.params
    y = None if not traits.needs_y else labels if traits.y == "labels" else targets
    try:
        # The first run may compile.
        fit, (_, info) = measure_seconds(lambda: drkit.reduce(X, name, k, y=y, **params), 2)
    except drkit.InputError as error:
        return [f"rejected: {error}"]
    info.transform(X[:1])  # Builds the search index, once for each model.
    times = [
        fit,
        *(measure_seconds(partial(info.transform, rows))[0] for rows in build_new_rows(X)),
    ]
    if options.interfaces:
        times.append(
            measure_seconds(lambda: drkit.Reducer(name, k, **params).fit_transform(X, y))[0]
        )
        times.append(measure_seconds(lambda: run_command_line(name, variant, directory))[0])
    cells = [f"{1000 * value:.3g}" if value < 1 else f"{1000 * value:.0f}" for value in times]
    cells[0] += "" if info.diagnostics.get("converged", True) else " (not converged)"
    if options.peers and name in PEERS:
        cells.append(measure_ratios(name, variant, X, y, times[:3]))
    return cells


def measure_table(shape, variant, options):
    from drkit.tables.write import write_table

    table = X, labels, targets = variant.generate_table(*shape)
    label = f"{shape[0]:,} x {shape[1]:,}, {variant.label}".removesuffix(", ")
    with tempfile.TemporaryDirectory() as directory:
        if options.interfaces:  # A Parquet file is dense.
            columns = {"x": drkit.numerics.to_dense(X), "label": labels, "target": targets}
            write_table(columns, Path(directory, "table.parquet"))
        for name in filter(variant.applies_to, options.methods):
            cells = measure_method(name, variant, table, Path(directory), options)
            print(f"| {' | '.join([name, label, *cells])} |", flush=True)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.sweep", description=__doc__)
    parser.add_argument("methods", nargs="*", default=list(drkit.methods()))
    parser.add_argument("--rows", type=int, nargs="+", default=[200, 500, 2_000, 20_000])
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=["tall", "wide"])
    parser.add_argument("--axes", nargs="+", choices=AXES, default=["default"])
    for part in ("peers", "interfaces"):
        parser.add_argument(f"--{part}", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    others = ["Reducer", "command line"] if options.interfaces else []
    headers = [
        "method",
        "table",
        "reduce, ms",
        "1 new row",
        "1,000 new rows",
        *others,
        "peer: fit, 1 row, 1,000 rows",
    ]
    print(f"| {' | '.join(headers)} |\n{'|---' * len(headers)}|")
    for kind in options.shapes:
        for shape in (shape for shape in SHAPES[kind] if shape[0] in options.rows):
            for variant in (variant for axis in options.axes for variant in AXES[axis]):
                measure_table(shape, variant, options)


if __name__ == "__main__":
    main()

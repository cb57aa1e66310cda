"""Write a benchmark as one self-contained HTML page."""

import base64
import io
from importlib.resources import files
from typing import Any

import jinja2
import matplotlib
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from drkit.errors import format_count
from drkit.evaluate.benchmark.result import Benchmark, DimensionFilter
from drkit.plot.benchmark import rankings
from drkit.plot.benchmark.critical_difference import draw_critical_difference
from drkit.plot.benchmark.heatmap import RANK_COLORMAP
from drkit.plot.benchmark.pareto import draw_pareto_front
from drkit.plot.benchmark.tables import build_rank_table, build_table
from drkit.utils.files import FilePath, atomic_write, check_output_path


def write_leaderboard(
    result: Benchmark,
    path: FilePath,
    *,
    title: str = "Benchmark leaderboard",
    n_components: DimensionFilter = "auto",
) -> None:
    """Write the ranks, the figures, the failures and the environment as one HTML file.

    The page makes no network request, and holds no row of the data. It shows the ``machine``
    column. The write is atomic.

    Parameters
    ----------
    result : Benchmark
        The result of `drkit.run_benchmark`.
    path : str or path-like
        The output file.
    title : str, default="Benchmark leaderboard"
        The heading of the page.
    n_components : int, "auto" or "any", default="auto"
        As in `Benchmark.rank_methods`.

    Raises
    ------
    InputError
        If an argument is invalid.
    DrkitError
        If the file cannot be written.
    """
    table = rankings.check_benchmark(result).table
    check_output_path(path)
    measures = rankings.list_rankings(result, result.summarize_ranks(n_components))
    counts = {"dataset": "data set", "method": "method", "seed": "seed"}
    environment = {
        name: sorted(set(table[name].dropna()) - {""})
        for name in ("machine", "versions", "finished")
    }
    dates = [time[:10] for time in environment.pop("finished")]
    source = files(__package__).joinpath("leaderboard.html").read_text("utf-8")
    template = jinja2.Template(
        source, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined
    )
    page = template.render(
        title=title,
        counts=[format_count(table[name].nunique(), noun) for name, noun in counts.items()],
        dates=list(dict.fromkeys(dates[:1] + dates[-1:])),
        environment=environment,
        shades=[to_hex(RANK_COLORMAP(index)) for index in range(RANK_COLORMAP.N)],
        summary=build_table(result, None, n_components),
        sections=[_build_section(result, measure, n_components) for measure in measures],
        omissions=_list_omissions(result),
        datasets=result.datasets.astype("string").fillna("").to_dict("index"),
        notes=dict.fromkeys(note.message for note in result.notes if note.serious),
    )
    with atomic_write(path) as stream:
        stream.write(page.encode(errors="replace"))


def _build_section(
    result: Benchmark, measure: str, n_components: DimensionFilter
) -> dict[str, Any]:
    measures = result.measures
    is_member = (measures["group"] == measure) | (measures.index == measure)
    diagram = draw_critical_difference(result, measure, n_components=n_components)
    front = draw_pareto_front(result, measure, n_components=n_components)
    return {
        "name": rankings.format_measure(measure),
        "definitions": measures["summary"][is_member].to_dict(),
        "figures": [_encode_figure(diagram), _encode_figure(front)],
        "scores": build_table(result, measure, n_components),
        "ranks": build_rank_table(result, result.rank_methods(measure, n_components)),
    }


def _encode_figure(figure: Figure) -> dict[str, Any]:
    """Encode a figure as an SVG image, which isolates its IDs and styles from the page."""
    # Text elements are much smaller than glyph outlines. The salt makes the IDs reproducible.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "drkit"}):
        figure.savefig(buffer := io.BytesIO(), format="svg", metadata={"Date": None})
    return {
        "data": base64.b64encode(buffer.getvalue()).decode(),
        "description": ". ".join(text.get_text() for text in figure.texts).replace("\n", " "),
        "inches": figure.get_figwidth(),
    }


def _list_omissions(result: Benchmark) -> list[tuple[str, ...]]:
    """List each method, status and reason with its data sets; failures come first."""
    table = result.table[result.table["status"] != "ok"]
    table = table.sort_values("status", key=lambda s: s == "not_applicable", kind="stable")
    groups = table.groupby(["method", "status", "reason"], sort=False)["dataset"]
    return [
        (str(method), str(status).replace("_", " "), ", ".join(names.unique()), str(reason))
        for (method, status, reason), names in groups
    ]

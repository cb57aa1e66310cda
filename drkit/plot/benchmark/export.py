"""Write all figures and tables of a benchmark to a directory."""

import re
from collections.abc import Callable
from pathlib import Path

from matplotlib.figure import Figure

from drkit.errors import InputError
from drkit.evaluate.benchmark.result import Benchmark, DimensionFilter
from drkit.plot.benchmark.critical_difference import draw_critical_difference
from drkit.plot.benchmark.heatmap import draw_rank_heatmap
from drkit.plot.benchmark.markup import format_latex, format_markdown
from drkit.plot.benchmark.pareto import draw_pareto_front
from drkit.plot.benchmark.rankings import check_benchmark, list_rankings
from drkit.plot.figure import check_format, save
from drkit.utils.files import FilePath, atomic_write

_FIGURES: dict[str, Callable[..., Figure]] = {
    "critical-difference": draw_critical_difference,
    "ranks": draw_rank_heatmap,
    "pareto": draw_pareto_front,
}


def export_benchmark(
    result: Benchmark,
    output_directory: FilePath,
    *,
    figure_format: str = "pdf",
    n_components: DimensionFilter = "auto",
) -> None:
    """Write the tables and the figures of the held-out score and of each group of measures.

    The files are ``summary.tex`` and ``summary.md``, and for a ranking such as ``local``:
    ``local-table.tex``, ``local-table.md``, ``local-critical-difference.pdf``, ``local-ranks.pdf``
    and ``local-pareto.pdf``. Files with these names are replaced.

    Parameters
    ----------
    result : Benchmark
        The result of `drkit.run_benchmark`.
    output_directory : str or path-like
        It is created if it does not exist.
    figure_format : str, default="pdf"
        A suffix that `save` supports, without the dot.
    n_components : int, "auto" or "any", default="auto"
        As in `Benchmark.rank_methods`.

    Raises
    ------
    InputError
        If an argument is invalid, or the directory cannot be created.
    """
    suffix = check_format(f"figure.{figure_format}")
    measures = list_rankings(check_benchmark(result), result.summarize_ranks(n_components))
    directory = create_directory(output_directory)
    _write_tables(result, None, n_components, directory / "summary")
    for measure in measures:
        prefix = re.sub(r"\W", "_", measure)
        _write_tables(result, measure, n_components, directory / f"{prefix}-table")
        for name, draw_figure in _FIGURES.items():
            figure = draw_figure(result, measure, n_components=n_components)
            save(figure, directory / f"{prefix}-{name}.{suffix}")


def create_directory(path: FilePath) -> Path:
    directory = Path(path).expanduser()
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot create the directory {directory}: {error.strerror}.") from error
    return directory


def _write_tables(
    result: Benchmark, measure: str | None, n_components: DimensionFilter, stem: Path
) -> None:
    for suffix, format_table in ((".tex", format_latex), (".md", format_markdown)):
        with atomic_write(stem.with_suffix(suffix)) as stream:
            stream.write(format_table(result, measure, n_components).encode())

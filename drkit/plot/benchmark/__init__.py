"""The figures, the tables and the leaderboard of a benchmark."""

from drkit.plot.benchmark.critical_difference import draw_critical_difference
from drkit.plot.benchmark.export import export_benchmark
from drkit.plot.benchmark.heatmap import draw_rank_heatmap
from drkit.plot.benchmark.leaderboard import write_leaderboard
from drkit.plot.benchmark.markup import format_latex, format_markdown
from drkit.plot.benchmark.pareto import draw_pareto_front

__all__ = [
    "draw_critical_difference",
    "draw_pareto_front",
    "draw_rank_heatmap",
    "export_benchmark",
    "format_latex",
    "format_markdown",
    "write_leaderboard",
]

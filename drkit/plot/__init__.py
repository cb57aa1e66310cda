"""Figures for publication. Each function returns a matplotlib figure, and none uses pyplot."""

from drkit.plot import report
from drkit.plot.benchmark import (
    draw_critical_difference,
    draw_pareto_front,
    draw_rank_heatmap,
    export_benchmark,
    write_leaderboard,
)
from drkit.plot.category_plot import categories
from drkit.plot.curves import residual_variance, scree, shepard
from drkit.plot.distance_plot import outlier_map
from drkit.plot.embeddings import embedding, grid
from drkit.plot.figure import check_format, save
from drkit.plot.loading_plots import biplot, loadings
from drkit.plot.outlier_plots import outlier_contributions, outliers
from drkit.plot.report import Report, build_report
from drkit.plot.sweeps import stability, tuning

__all__ = [
    "Report",
    "biplot",
    "build_report",
    "categories",
    "check_format",
    "draw_critical_difference",
    "draw_pareto_front",
    "draw_rank_heatmap",
    "embedding",
    "export_benchmark",
    "grid",
    "loadings",
    "outlier_contributions",
    "outlier_map",
    "outliers",
    "report",
    "residual_variance",
    "save",
    "scree",
    "shepard",
    "stability",
    "tuning",
    "write_leaderboard",
]

"""The comparison's table as the page shows it: best first, with a description of each column."""

from dataclasses import dataclass

import pandas as pd

from drkit.core.contract.measure import Measure
from drkit.evaluate.compare_result import Comparison, MethodResult
from drkit.plot.text import format_label

# Heuristic: a confusion matrix of more classes is too large to read.
_MAX_CONFUSION_CLASSES = 40
# For the measures whose own summary presumes knowledge of the literature.
_MEASURE_DESCRIPTIONS = {
    "rnx_auc": (
        "How many of each row's neighbors the embedding keeps, averaged over all neighborhood "
        "sizes with most weight on small ones (the area under the R_NX curve). 1 is best; chance "
        "is 0."
    )
}


@dataclass(frozen=True)
class Column:
    key: str
    heading: str
    description: str
    format_spec: str = "z.3f"


@dataclass(frozen=True)
class Row:
    name: str
    result: MethodResult
    rank: int | None  #: None for a baseline, and for a method without a score
    cells: list[str]


@dataclass(frozen=True)
class RankedTable:
    columns: list[Column]
    rows: list[Row]
    ranked_by: Column | None

    def format_criterion(self, name: str) -> str:
        """Format the heading and the cell by which a row is ranked; empty if it has none."""
        row = next(row for row in self.rows if row.name == name)
        if self.ranked_by is None or row.rank is None:
            return ""
        return f"{self.ranked_by.heading} {row.cells[self.columns.index(self.ranked_by)]}"


def build_ranked_table(comparison: Comparison) -> RankedTable:
    """Format the table in ranked order, without the columns that hold no value."""
    # `ranked` rounds the criterion, after which its text can differ in the last digit.
    table, criterion = comparison.table.loc[comparison.ranked.index], comparison.criterion
    columns = [c for c in _list_columns(comparison) if c.key in table and table[c.key].count()]
    columns.sort(key=lambda column: column.key not in (criterion, "cv_std", "p_value"))
    rows, rank = [], 0
    for name, values in table.iterrows():
        result = comparison.results[name]
        is_ranked = bool(result.method and criterion and pd.notna(values[criterion]))
        rank += is_ranked
        cells = ["" if pd.isna(v := values[c.key]) else format(v, c.format_spec) for c in columns]
        rows.append(Row(name, result, rank if is_ranked else None, cells))
    ranked_by = next((column for column in columns if column.key == criterion), None)
    return RankedTable(columns, rows, ranked_by)


def describe_measure(measure: Measure) -> Column:
    """Build the heading and the description of a quality measure."""
    description = _MEASURE_DESCRIPTIONS.get(measure.name) or measure.get_summary()
    return Column(measure.name, measure.name.replace("_", " "), description)


def build_confusion_matrices(comparison: Comparison) -> dict[str, pd.DataFrame]:
    """Build those of the recommended method and its ties, or else that of the best method."""
    names = [name for name in comparison.classified_rows if comparison.results[name].method]
    names = [n for n in names if n in (comparison.recommended, *comparison.ties)] or names[:1]
    matrices = ((name, comparison.compute_confusion_matrix(name)) for name in names)
    return {
        name: matrix.rename(index=format_label, columns=format_label)
        for name, matrix in matrices
        if len(matrix) <= _MAX_CONFUSION_CLASSES
    }


def _list_columns(comparison: Comparison) -> list[Column]:
    predictor = "the rule of the saved model" if comparison.model == "auto" else comparison.model
    cv_description = (
        f"The mean over {len(comparison.folds)} folds, with {predictor} predicting the target "
        "from the axes. Preprocessing, reduction and prediction were fitted without the test rows."
    )
    p_value_description = (
        f"How often any method reached this score in {comparison.n_permutations:,} permutations "
        "of the target, counting the real one as one more."
    )
    return [
        Column("n_components", "axes", "The number of components.", ",.0f"),
        Column("cv_score", f"held-out {comparison.scoring}", cv_description),
        Column("cv_std", "± SD", "Over the folds. A smaller difference may be noise."),
        Column("p_value", "p-value", p_value_description),
        *map(describe_measure, comparison.measures),
        Column("seconds", "seconds", "The time of one fit to all rows.", ",.3f"),
        Column("peak_mb", "peak MB", "The peak memory use of the fit.", ",.1f"),
    ]

"""The result of `run_benchmark`."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from drkit.core.contract.notes import Note
from drkit.errors import InputError, Message, format_count, format_list, format_suggestion
from drkit.evaluate.benchmark.ranking import FriedmanTest, Ranking, check_probability
from drkit.evaluate.formatting import TextResult, format_notes, format_report
from drkit.utils.files import FilePath

type DimensionFilter = int | Literal["auto", "any"]

GROUPS = ("local", "global", "label")
# More failures are only counted in the text.
_MAX_PRINTED_FAILURES = 10


@dataclass(frozen=True, eq=False, repr=False)
class Benchmark(TextResult):
    """The result of `run_benchmark` or `load_benchmark`.

    Attributes
    ----------
    table : DataFrame
        One row for each ``dataset``, ``method`` and ``seed``. ``status`` is ``"ok"``, ``"failed"``,
        ``"crashed"``, ``"timeout"`` or ``"not_applicable"``, with a ``reason``. The other columns
        are ``requested_components``, ``n_components``, ``cv_score``, ``cv_std``, each measure,
        ``seconds``, ``cpu_seconds``, ``peak_mb``, ``supervised``, ``view_only``, ``linear``,
        ``warnings``, ``machine``, ``versions`` and ``finished``.
    control : DataFrame
        The same columns for a random Gaussian embedding of each data set and seed. It shows the
        chance level of each measure, and takes no part in ranks or tests.
    datasets : DataFrame
        For each data set, ``n_samples``, ``n_features``, ``target``, ``n_classes``, ``scoring``,
        ``metric`` and ``standardize``.
    measures : DataFrame
        For each column that can be ranked, its ``group``, ``higher_is_better`` and ``summary``.
        The group of ``cv_score`` is ``"held_out"``, and that of ``seconds`` is ``"cost"``.
    notes : tuple of Note
        The notes on the data sets and their folds.
    """

    table: pd.DataFrame
    control: pd.DataFrame
    datasets: pd.DataFrame
    measures: pd.DataFrame
    notes: tuple[Note, ...] = ()

    def select_rows(
        self, datasets: Iterable[str] | None = None, methods: Iterable[str] | None = None
    ) -> Self:
        """Restrict the benchmark to some of its data sets or methods.

        Parameters
        ----------
        datasets, methods : iterable of str, optional
            The names to keep. By default, all.

        Returns
        -------
        Benchmark
        """
        datasets = _check_names("data set", datasets, self.datasets.index)
        methods = _check_names("method", methods, self.table["method"].unique())
        is_kept = self.table["dataset"].isin(datasets) & self.table["method"].isin(methods)
        return replace(
            self,
            table=self.table[is_kept].reset_index(drop=True),
            control=self.control[self.control["dataset"].isin(datasets)].reset_index(drop=True),
            datasets=self.datasets[self.datasets.index.isin(datasets)],
        )

    def rank_methods(
        self, measure: str = "cv_score", n_components: DimensionFilter = "auto"
    ) -> Ranking:
        """Rank the methods on each data set, by their means over the seeds.

        A method ranks last on a data set if one of its seeds failed, timed out or has an undefined
        value. View-only methods are not ranked by ``cv_score``, and supervised methods are not
        ranked by label measures, which evaluate the rows whose labels they were trained on.

        Parameters
        ----------
        measure : str, default="cv_score"
            A name in ``measures``, or a group: ``"local"``, ``"global"`` or ``"label"``.
        n_components : int, "auto" or "any", default="auto"
            Rank only the methods with this requested dimension. ``"auto"`` is the most frequent
            one, and ``"any"`` ranks all dimensions together.

        Returns
        -------
        Ranking

        Raises
        ------
        InputError
            If the measure is unknown, or no method can be ranked by it.
        """
        members = self.measures.index[self.measures["group"] == measure]
        if measure in GROUPS and len(members):
            members = [
                name for name in members if len(self._list_measured_datasets(name))
            ] or members
            rankings = [self.rank_methods(name, n_components) for name in members]
            ranks = pd.concat([ranking.ranks for ranking in rankings])
            values = ranks.groupby(level=0, sort=False).mean()
            return Ranking(measure, values, False, rankings[0].excluded)
        _check_names("measure", measure, self.measures.index)
        higher_is_better = bool(self.measures.loc[measure, "higher_is_better"])
        datasets = self._list_measured_datasets(measure)
        table = self.table[self.table["dataset"].isin(datasets)]
        if table.empty:
            raise InputError(f"No data set has a value of {measure}.")
        excluded = _find_exclusions(table, self.measures["group"][measure], n_components)
        methods = [name for name in table["method"].unique() if name not in excluded]
        if not methods:
            reasons = " ".join(dict.fromkeys(excluded.values()))
            raise InputError(f"No method can be ranked by {measure}. {reasons}")
        table = table[table["method"].isin(methods) & (table["status"] != "not_applicable")]
        worst = -np.inf if higher_is_better else np.inf
        means = table.groupby(["dataset", "method"])[measure].mean(skipna=False).fillna(worst)
        values = means.unstack().reindex(index=datasets, columns=methods).dropna(how="all")
        return Ranking(measure, values, higher_is_better, excluded)

    def compute_ranks(
        self, measure: str = "cv_score", n_components: DimensionFilter = "auto"
    ) -> pd.Series:
        """Compute each method's mean rank over the data sets.

        Parameters
        ----------
        measure, n_components
            As in `rank_methods`, whose result also has the tests and the excluded methods.

        Returns
        -------
        Series
            The mean ranks by method, best first. The best possible one is 1.
        """
        return self.rank_methods(measure, n_components).mean_ranks

    def run_friedman_test(
        self, measure: str = "cv_score", n_components: DimensionFilter = "auto"
    ) -> FriedmanTest:
        """Test whether the methods differ at all, as `Ranking.run_friedman_test` does.

        Parameters
        ----------
        measure, n_components
            As in `rank_methods`.

        Returns
        -------
        FriedmanTest
        """
        return self.rank_methods(measure, n_components).run_friedman_test()

    def run_wilcoxon_tests(
        self,
        measure: str = "cv_score",
        n_components: DimensionFilter = "auto",
        reference: str | None = None,
    ) -> pd.DataFrame:
        """Test each pair of methods, as `Ranking.run_wilcoxon_tests` does.

        Parameters
        ----------
        measure, n_components
            As in `rank_methods`.
        reference : str, optional
            Test only this method against each other one.

        Returns
        -------
        DataFrame
        """
        return self.rank_methods(measure, n_components).run_wilcoxon_tests(reference)

    def compute_intervals(
        self, measure: str = "cv_score", confidence: float = 0.95
    ) -> pd.DataFrame:
        """Compute Student's t interval of the mean over the seeds that succeeded.

        It describes the variation of folds and fits on one data set, not that of new data.

        Parameters
        ----------
        measure : str, default="cv_score"
            A name in ``measures``.
        confidence : float, default=0.95
            The confidence level.

        Returns
        -------
        DataFrame
            ``mean``, ``low``, ``high`` and ``seed_count``, indexed by data set and method. The
            bounds are NaN with fewer than two seeds.
        """
        from scipy import stats

        _check_names("measure", measure, self.measures.index)
        check_probability("confidence", confidence)
        values = self.table.groupby(["dataset", "method"], sort=False)[measure]
        mean, count = values.mean(), values.count()
        margin = values.sem() * stats.t.ppf((1 + confidence) / 2, count - 1)
        return pd.DataFrame(
            {"mean": mean, "low": mean - margin, "high": mean + margin, "seed_count": count}
        )

    def summarize_ranks(self, n_components: DimensionFilter = "auto") -> pd.DataFrame:
        """Tabulate the mean ranks by ``cv_score`` and by each group of measures.

        Parameters
        ----------
        n_components : int, "auto" or "any", default="auto"
            As in `rank_methods`.

        Returns
        -------
        DataFrame
            One row for each method, sorted by the first ranking. A rank is NaN where the method is
            excluded. ``seconds`` is the median time, ``datasets`` counts the data sets to which
            the method applies, and ``failures`` counts those on which a seed failed.
        """
        table = self.table
        summary = pd.DataFrame(index=pd.Index(table["method"].unique(), name="method"))
        _select_requested_dimension(table, n_components)  # Validates it.
        for measure in ("cv_score", *GROUPS):
            try:
                summary[measure] = self.compute_ranks(measure, n_components)
            except InputError:  # The benchmark has no such values, or excludes each method.
                continue
        summary = summary.sort_values(list(summary), kind="stable")
        summary["seconds"] = table.groupby("method")["seconds"].median()
        applicable = table[table["status"] != "not_applicable"]
        for name, rows in (("datasets", applicable), ("failures", self._get_failures())):
            counts = rows.groupby("method")["dataset"].nunique()
            summary[name] = counts.reindex(summary.index, fill_value=0)
        return summary

    def to_markdown(
        self, measure: str | None = None, n_components: DimensionFilter = "auto"
    ) -> str:
        """Format a Markdown table with its caption and notes. The best values are bold.

        Parameters
        ----------
        measure : str, optional
            By default, the table has the mean ranks of `summarize_ranks`. A group gives the mean
            of each of its measures, and a measure gives its value on each data set. Both of these
            include the control.
        n_components : int, "auto" or "any", default="auto"
            As in `rank_methods`.

        Returns
        -------
        str
        """
        from drkit.plot.benchmark import format_markdown  # drkit.plot imports this module.

        return format_markdown(self, measure, n_components)

    def to_latex(self, measure: str | None = None, n_components: DimensionFilter = "auto") -> str:
        """Format a LaTeX table for ``booktabs``, split into parts if it exceeds a page.

        Parameters
        ----------
        measure, n_components
            As in `to_markdown`.

        Returns
        -------
        str
        """
        from drkit.plot.benchmark import format_latex

        return format_latex(self, measure, n_components)

    def to_html(self, path: FilePath, **options: Any) -> None:
        """Write the leaderboard as one self-contained HTML page.

        Parameters
        ----------
        path : str or path-like
            The output file.
        **options
            The keywords of `drkit.plot.write_leaderboard`, such as ``title``.
        """
        from drkit.plot.benchmark import write_leaderboard

        write_leaderboard(self, path, **options)

    def format_text(self) -> Message:
        """Format the mean ranks, and the reasons for failures and omissions."""
        table, summary = self.table, self.summarize_ranks()
        counts = zip(
            (len(self.datasets), len(summary), table["seed"].nunique()),
            ("data set", "method", "seed"),
            strict=True,
        )
        heading = " x ".join(format_count(*pair) for pair in counts) + "; mean ranks, 1 is best"
        text = summary.to_string(
            float_format="{:.2f}".format,
            formatters={"seconds": "{:.3g}".format},
            na_rep="",
            index_names=False,
        )
        footer: list[Any] = []
        if summary.drop(columns="seconds").isna().any(axis=None):
            footer.append(
                "A blank rank is not comparable: cv_score excludes view-only methods, label "
                "excludes supervised ones, and each excludes other dimensions."
            )
        skipped = table[table["status"] == "not_applicable"]
        for (method, reason), names in skipped.groupby(["method", "reason"], sort=False)["dataset"]:
            footer.append(f"{method} skips {format_list(names.unique(), 3)}. {reason}")
        failures = self._get_failures().drop_duplicates(["dataset", "method"])
        for row in failures.head(_MAX_PRINTED_FAILURES).itertuples():
            footer.append(f"{row.method} on {row.dataset}: {row.reason}")
        if len(failures) > _MAX_PRINTED_FAILURES:
            footer.append(f"The table has {len(failures) - _MAX_PRINTED_FAILURES:,} more failures.")
        footer += format_notes(note for note in self.notes if note.serious)
        return format_report(heading, text, footer)

    def _get_failures(self) -> pd.DataFrame:
        return self.table[~self.table["status"].isin(["ok", "not_applicable"])]

    def _list_measured_datasets(self, measure: str) -> pd.Index:
        """List the data sets to which the measure applies, even if each method failed."""
        rows = pd.concat([self.table, self.control]).dropna(subset=measure)
        return self.datasets.index[self.datasets.index.isin(rows["dataset"])]


def select_dimension(dimensions: Iterable[int | None]) -> int | None:
    """Return the most frequent dimension; in a tie, the first."""
    return Counter(dimensions).most_common(1)[0][0]


def _select_requested_dimension(table: pd.DataFrame, n_components: DimensionFilter) -> Any:
    if n_components == "auto":
        return select_dimension(table["requested_components"].to_numpy(object, na_value=None))
    if n_components == "any" or isinstance(n_components, int | np.integer):
        return n_components
    raise InputError(f"n_components must be a count, 'auto' or 'any'; got {n_components!r}.")


def _find_exclusions(
    table: pd.DataFrame, group: str, n_components: DimensionFilter
) -> dict[str, str]:
    """Return the methods that cannot be ranked fairly, with the reasons."""
    expected = _select_requested_dimension(table, n_components)
    excluded = {}
    for method, rows in table.groupby("method", sort=False):
        dimension = rows["requested_components"].to_numpy(object, na_value=None)[0]
        if (rows["status"] == "not_applicable").all():
            excluded[str(method)] = rows["reason"].iloc[0]
        elif expected not in ("any", dimension):
            excluded[str(method)] = f"Its requested dimension is {dimension}, not {expected}."
        elif group == "held_out" and rows["view_only"].any():
            excluded[str(method)] = "A view-only method does not provide features for prediction."
        elif group == "label" and rows["supervised"].any():
            excluded[str(method)] = (
                "A supervised method is trained on the labels that are measured."
            )
    return excluded


def _check_names(noun: str, names: Iterable[str] | None, valid: Iterable[str]) -> list[str]:
    valid = list(valid)
    names = valid if names is None else [names] if isinstance(names, str) else list(names)
    if not names:
        raise InputError(f"Expected at least one {noun}.")
    for name in names:
        if name not in valid:
            hint = format_suggestion(str(name), valid) or f" It has {format_list(valid, 20)}."
            raise InputError(f"The benchmark has no {noun} {name!r}.{hint}")
    return names

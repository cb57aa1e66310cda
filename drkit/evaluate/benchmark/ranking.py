"""Rank methods on each data set, and test the differences (Demšar 2006).

The unit of each test is the data set. Folds and seeds share their rows, and so are dependent.
"""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from drkit.errors import InputError
from drkit.numerics import Array

# Values that agree to this many decimals are tied, so that round-off does not rank PCA above MDS.
_DECIMALS = 10
# The Wilcoxon test uses the exact null distribution up to this many data sets, as SciPy's default
# does without ties. Its normal approximation is too coarse for the small p-values that Holm needs.
_MAX_EXACT_DATASETS = 50


class FriedmanTest(NamedTuple):
    """The test of whether all methods have the same expected rank.

    Attributes
    ----------
    statistic, p_value : float
        Friedman's chi-square statistic with the correction for ties, and its p-value.
    methods : tuple of str
        The tested methods: those that apply to every data set.
    dataset_count : int
        The number of data sets.
    """

    statistic: float
    p_value: float
    methods: tuple[str, ...]
    dataset_count: int


@dataclass(frozen=True, eq=False, repr=False)
class Ranking:
    """The ranks of methods by one measure, from `Benchmark.rank_methods`.

    Attributes
    ----------
    measure : str
        The name of the measure, or of the group of measures.
    values : DataFrame of shape (n_datasets, n_methods)
        The mean over the seeds. It is NaN where a method does not apply, and the worst value,
        an infinity, where a seed failed. For a group, it is the mean rank by the group's measures.
    higher_is_better : bool
        Whether a larger value ranks first.
    excluded : mapping of str to str
        The methods that are not ranked, with the reasons.
    """

    measure: str
    values: pd.DataFrame
    higher_is_better: bool
    excluded: Mapping[str, str]

    @cached_property
    def ranks(self) -> pd.DataFrame:
        """The rank of each method (column) on each data set (row), from 1; NaN if not applicable.

        Ties share their mean rank. Where only some methods apply, their ranks are spread evenly
        from 1 to the number of all methods, so that each data set has the same mean rank.
        """
        ranks = self._gains.rank(axis=1, ascending=False)
        counts, method_count = ranks.count(axis=1), ranks.shape[1]
        centered = ranks.sub((counts + 1) / 2, axis=0)
        scales = (method_count - 1) / (counts - 1).clip(lower=1)
        return centered.mul(scales, axis=0) + (method_count + 1) / 2

    @property
    def mean_ranks(self) -> pd.Series:
        """The mean rank of each method over the data sets to which it applies, best first."""
        return self.ranks.mean().sort_values(kind="stable").rename(self.measure)

    @cached_property
    def _gains(self) -> pd.DataFrame:
        """The values on a scale where higher is better, and differences are comparable."""
        values = self.values
        if self.measure == "seconds":
            values = values.clip(lower=1e-9).apply(np.log)
        return (values if self.higher_is_better else -values).round(_DECIMALS)

    def run_friedman_test(self) -> FriedmanTest:
        """Test whether the methods differ at all.

        Returns
        -------
        FriedmanTest

        Raises
        ------
        InputError
            If there are fewer than 2 data sets, or fewer than 3 methods apply to all of them.
        """
        from scipy import stats

        ranks = self.ranks.dropna(axis=1)
        dataset_count, method_count = ranks.shape
        if dataset_count < 2 or method_count < 3:
            raise InputError(
                "The Friedman test needs at least 2 data sets and 3 methods that apply to all of "
                f"them; got {dataset_count} and {method_count}."
            )
        statistic, p_value = 0.0, 1.0
        if ranks.nunique(axis=1).max() > 1:
            statistic, p_value = stats.friedmanchisquare(*ranks.to_numpy().T)
        return FriedmanTest(float(statistic), float(p_value), tuple(ranks), dataset_count)

    def run_wilcoxon_tests(self, reference: str | None = None) -> pd.DataFrame:
        """Run a two-sided signed-rank test on each pair, over the data sets to which both apply.

        A tie counts half for each method, and a failure counts as the largest loss.

        Parameters
        ----------
        reference : str, optional
            Test only this method against each other one, which makes the correction smaller.

        Returns
        -------
        DataFrame
            One row for each pair, with ``method`` (the one with the better mean rank, or
            ``reference``), ``other``, the ``wins``, ``ties`` and ``losses`` of ``method``,
            ``statistic``, ``p_value``, and ``p_holm`` after Holm's correction for all rows.
        """
        names = list(self.mean_ranks.index)
        pairs = list(itertools.combinations(names, 2))
        if reference is not None:
            if reference not in names:
                reason = self.excluded.get(reference, "There is no such method.")
                raise InputError(f"reference={reference!r} is not ranked. {reason}")
            pairs = [(reference, name) for name in names if name != reference]
        gains = {name: self._gains[name].to_numpy() for name in names}
        rows = [(a, b, *_run_wilcoxon_test(gains[a], gains[b])) for a, b in pairs]
        columns = ["method", "other", "wins", "ties", "losses", "statistic", "p_value"]
        table = pd.DataFrame(rows, columns=columns)
        return table.assign(p_holm=adjust_by_holm(table["p_value"].to_numpy(float)))

    def compute_critical_difference(self, alpha: float = 0.05) -> float:
        """Compute the difference of mean ranks that is significant in Nemenyi's test.

        It holds for two methods that apply to every data set.

        Parameters
        ----------
        alpha : float, default=0.05
            The family-wise error rate.

        Returns
        -------
        float
            NaN if there is only one method.
        """
        from scipy import stats

        check_probability("alpha", alpha)
        dataset_count, k = self.values.shape
        quantile = stats.studentized_range.ppf(1 - alpha, k, np.inf)
        return float(quantile * np.sqrt(k * (k + 1) / (12 * dataset_count)))

    def __repr__(self) -> str:
        table = pd.DataFrame({"mean_rank": self.mean_ranks, "datasets": self.ranks.count()})
        text = table.loc[self.mean_ranks.index].to_string(float_format="{:.2f}".format)
        excluded = [f"{name}: {reason}" for name, reason in self.excluded.items()]
        return "\n".join([f"Ranking by {self.measure}", text, *excluded])


def adjust_by_holm(p_values: Array) -> Array:
    """Adjust p-values by Holm's step-down procedure."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def check_probability(name: str, value: float) -> None:
    if not (isinstance(value, float) and 0 < value < 1):
        raise InputError(f"{name} must be between 0 and 1; got {value!r}.")


def _run_wilcoxon_test(first: Array, second: Array) -> tuple[int, int, int, float, float]:
    from scipy import stats

    is_shared = ~(np.isnan(first) | np.isnan(second))
    first, second = first[is_shared], second[is_shared]
    differences = np.subtract(first, second, out=np.zeros(len(first)), where=first != second)
    differences = np.nan_to_num(differences.round(_DECIMALS))
    wins, losses = int((differences > 0).sum()), int((differences < 0).sum())
    if not len(differences):
        return 0, 0, 0, np.nan, 1.0
    method = "exact" if len(differences) <= _MAX_EXACT_DATASETS else "asymptotic"
    statistic, p_value = stats.wilcoxon(differences, zero_method="zsplit", method=method)
    return wins, len(differences) - wins - losses, losses, float(statistic), float(p_value)

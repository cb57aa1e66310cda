"""Split rows into stratified folds, keeping each group and each set of copies together."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from drkit.core.contract.notes import Note
from drkit.core.inputs.validation import check_integer
from drkit.errors import InputError, Message, Parameter, format_count
from drkit.evaluate.model_selection.dataset import Dataset, Fold
from drkit.evaluate.model_selection.dependence import (
    find_copies,
    find_uniform_sets,
    merge_partitions,
    resolve_groups,
)
from drkit.evaluate.model_selection.identifiers import DISABLE_DETECTION
from drkit.evaluate.model_selection.target import Target
from drkit.numerics import Array, draw_stratified_sample

# Rows that a subsample keeps of each class. Heuristic: one each for the outer test set, the inner
# test set and the inner training set.
_MIN_ROWS_PER_CLASS = 3
# The fraction of test rows with a duplicate in the training set above which the note is a warning.
# Heuristic: the fraction is about the largest possible bias of an accuracy.
_MAX_LEAKED_FRACTION = 0.02
# A set of equal rows above this size and this fraction of a fold, such as the empty documents of a
# corpus, is split. Heuristic: in one fold, it would unbalance the classes.
_MAX_COPY_COUNT, _MAX_FOLD_FRACTION = 20, 0.5
_CV = Parameter("cv")


@dataclass(frozen=True, eq=False)
class Splitter:
    """The per-row information that is needed to split any subset of the rows."""

    target: Target | None
    groups: Array | None  #: integer codes
    first_duplicate_index: Array  #: for each row, the index of the first row that it copies
    seed: int
    are_groups_inferred: bool = False

    @classmethod
    def from_dataset(
        cls,
        data: Dataset,
        notes: list[Note],
        groups: Any = None,
        ids: Mapping[str, Array] | None = None,
    ) -> Self:
        """Group by ``groups``, or else by the repeating ``ids``. Appends to ``notes``."""
        codes = resolve_groups(data, groups, ids or {}, notes)
        is_inferred = groups is None and codes is not None
        return cls(data.target, codes, find_copies(data, notes), data.seed, is_inferred)

    def split(
        self, cv: Any, rows: Array, notes: list[Note], parameter: Parameter = _CV
    ) -> list[Fold]:
        """Split the row indices by a fold count, a scikit-learn splitter or index pairs.

        Appends to ``notes``. Errors refer to ``cv`` as ``parameter``.
        """
        if isinstance(cv, Integral):
            pairs = self._build_stratified_splits(check_integer(parameter, cv, 2), rows, notes)
        else:
            pairs = self._read_user_splits(cv, rows, notes, parameter)
        is_labeled = self._is_labeled
        folds = [Fold(train, test[is_labeled[test]]) for train, test in pairs]
        folds = [fold for fold in folds if len(fold.test)]
        if not folds or not all(is_labeled[fold.train].any() for fold in folds):
            raise InputError(t"{parameter} leaves no labeled rows to train on, or none to score.")
        if unlabeled_count := np.count_nonzero(~is_labeled[rows]):
            message = f"The scores exclude {format_count(unlabeled_count, 'unlabeled row')}."
            notes.append(Note("unlabelled_rows", message))
        return folds

    def draw_subsample(self, row_count: int) -> Array:
        """Draw about ``row_count`` row indices in class proportions, keeping every small class."""
        strata = self._compute_strata()
        min_count = int(np.minimum(np.bincount(strata + 1), _MIN_ROWS_PER_CLASS).sum())
        rng = np.random.default_rng(self.seed)
        return draw_stratified_sample(strata, max(row_count, min_count), rng, _MIN_ROWS_PER_CLASS)

    def permute_target(self, rows: Array, rng: np.random.Generator) -> Target:
        """Permute y among the labeled ``rows``, keeping the dependence of related rows.

        Sets of related rows with one y exchange it as wholes. Other sets are shuffled within.
        """
        assert self.target is not None
        rows, set_ids = self._find_related_sets(rows)
        is_uniform = find_uniform_sets(set_ids, self.target, rows)
        donors = np.unique(set_ids, return_index=True)[1]
        donors[is_uniform] = rng.permutation(donors[is_uniform])
        sources = np.empty_like(rows)
        sources[np.argsort(set_ids)] = np.lexsort((rng.random(len(rows)), set_ids))
        values = self.target.values.copy()
        values[rows] = values[rows[np.where(is_uniform[set_ids], donors[set_ids], sources)]]
        return replace(self.target, values=values)

    def count_independent_rows(self, folds: list[Fold]) -> float:
        """Count the independent rows that would give an equally precise mean accuracy.

        The divisor is Kish's design effect, for the correlation of the labels of related rows.
        """
        assert self.target is not None
        rows, set_ids = self._find_related_sets(np.unique(np.concat([f.test for f in folds])))
        codes, sizes = self.target.values[rows], np.bincount(set_ids)
        row_count = min(len(rows), len(folds) ** 2 / sum(1 / len(fold.test) for fold in folds))
        pair_count = sizes @ (sizes - 1)
        expected = np.square(np.bincount(codes) / len(rows)).sum()
        if not pair_count or expected == 1:
            return float(row_count)
        cell_sizes = np.unique_counts(set_ids * (codes.max() + 1) + codes).counts
        correlation = (cell_sizes @ (cell_sizes - 1) / pair_count - expected) / (1 - expected)
        return float(row_count / (1 + max(correlation, 0) * pair_count / len(rows)))

    def _find_related_sets(self, rows: Array) -> tuple[Array, Array]:
        """Return the labeled ``rows``, and codes that join those of one group and copies."""
        rows = rows[self._is_labeled[rows]]
        group_ids = rows if self.groups is None else self.groups[rows]
        return rows, merge_partitions(group_ids, self.first_duplicate_index[rows])

    @property
    def _advice(self) -> Message:
        advice = t" The groups are the IDs that repeat; {DISABLE_DETECTION} ignores them."
        return Message(advice if self.are_groups_inferred else "")

    @property
    def _is_labeled(self) -> Array:
        row_count = len(self.first_duplicate_index)
        return np.ones(row_count, bool) if self.target is None else self.target.is_labeled

    def _compute_strata(self) -> Array:
        """Return each row's class, or the decile of its first target column; -1 if unlabeled."""
        if self.target is not None and self.target.classes is not None:
            return self.target.values
        is_labeled = self._is_labeled
        strata = np.where(is_labeled, 0, -1)
        if self.target is not None:
            values = self.target.values.reshape(len(strata), -1)[is_labeled, 0]
            strata[is_labeled] = np.searchsorted(np.quantile(values, np.arange(1, 10) / 10), values)
        return strata

    def _build_stratified_splits(
        self, fold_count: int, rows: Array, notes: list[Note]
    ) -> list[tuple[Array, Array]]:
        strata = self._compute_strata()[rows]
        group_ids = self._merge_groups(rows, fold_count, notes)
        is_scored, noun = strata >= 0, "row" if self.groups is None else "group"
        if self.target is not None and self.target.classes is not None:
            class_group_pairs = np.unique(np.column_stack([strata, group_ids]), axis=0)
            is_singleton = is_scored & (np.bincount(class_group_pairs[:, 0] + 1)[strata + 1] == 1)
            if is_singleton.any():
                message = (
                    f"{len(np.unique(strata[is_singleton])):,} of the classes have one {noun}, "
                    "which cannot be in both the training and the test set. They are not scored."
                )
                notes.append(Note("lone_classes", message))
            is_scored &= ~is_singleton
        group_count = len(np.unique(group_ids[is_scored]))
        if group_count < 2:
            raise InputError(
                t"Cross-validation needs at least two {noun}s, in classes of two or more if the "
                t"target holds labels; got {group_count}.{self._advice}"
            )
        if group_count < fold_count:
            message = f"The data allows {group_count} folds, not {fold_count}."
            notes.append(Note("fewer_folds", message))
            fold_count = group_count
        fold_ids = _assign_folds(
            group_ids[is_scored], strata[is_scored], fold_count, group_ids.max() + 1, self.seed
        )[group_ids]
        return [(rows[fold_ids != i], rows[(fold_ids == i) & is_scored]) for i in range(fold_count)]

    def _merge_groups(self, rows: Array, fold_count: int, notes: list[Note]) -> Array:
        """Return each row's group ID, after merging the groups that share a duplicate row."""
        group_ids = _renumber_codes(rows if self.groups is None else self.groups[rows])
        duplicate_ids = _renumber_codes(self.first_duplicate_index[rows])
        set_sizes = np.bincount(duplicate_ids)
        if len(set_sizes) == len(rows):
            return group_ids
        is_large = set_sizes > max(_MAX_COPY_COUNT, _MAX_FOLD_FRACTION * len(rows) / fold_count)
        own_ids = len(set_sizes) + np.arange(len(rows))
        merged_ids = merge_partitions(
            group_ids, np.where(is_large[duplicate_ids], own_ids, duplicate_ids)
        )
        has_too_few_groups = merged_ids.max() + 1 < min(fold_count, group_ids.max() + 1)
        prefix = f"X has {format_count(len(rows) - len(set_sizes), 'duplicate row')}"
        if has_too_few_groups or is_large.any():
            message = f"{prefix}, too many to keep in one fold, so the scores may be optimistic."
            notes.append(Note("duplicates_split", message, serious=True))
        else:
            notes.append(Note("duplicates_together", f"{prefix}; equal rows stay in one fold."))
        return group_ids if has_too_few_groups else merged_ids

    def _read_user_splits(
        self, cv: Any, all_rows: Array, notes: list[Note], parameter: Parameter
    ) -> list[tuple[Array, Array]]:
        """Apply a splitter or index pairs, and check the splits for leaks."""
        rows, groups, duplicate_ids = all_rows, self.groups, self.first_duplicate_index
        if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
            raise InputError(
                t"{parameter} must be a count, a splitter or row index pairs; got {cv!r}."
            )
        if hasattr(cv, "split"):
            rows = rows[self._is_labeled[rows]]
            y = None if self.target is None else self.target.encode_for_sklearn(rows)
            cv = cv.split(np.zeros((len(rows), 1)), y, None if groups is None else groups[rows])
        try:
            pairs = [(rows[np.asarray(train)], rows[np.asarray(test)]) for train, test in cv]
        except (ValueError, IndexError, TypeError) as error:
            raise InputError(t"{parameter} cannot split these rows: {error}") from error
        leaked_count = 0
        for train, test in pairs:
            if np.isin(test, train).any():
                raise InputError(t"{parameter} has rows on both sides of a split, which is a leak.")
            if groups is not None and np.isin(groups[test], groups[train]).any():
                raise InputError(
                    t"{parameter} puts rows of one group on both sides of a split. Pass a number "
                    t"of folds, or a group-aware splitter such as GroupKFold.{self._advice}"
                )
            leaked_count += int(np.isin(duplicate_ids[test], duplicate_ids[train]).sum())
        if leaked_count:
            message = Message(
                t"{leaked_count:,} test rows equal a training row, so the scores are optimistic. "
                t"If {parameter} is a number, equal rows stay in one fold."
            )
            is_warning = leaked_count > _MAX_LEAKED_FRACTION * sum(len(test) for _, test in pairs)
            notes.append(Note("duplicates_split", message, is_warning))
        extra = np.setdiff1d(all_rows, rows)  # The unlabeled rows, which the splitter did not get.
        return [(np.append(train, self._drop_related(extra, test)), test) for train, test in pairs]

    def _drop_related(self, rows: Array, test: Array) -> Array:
        """Drop the rows that share a group with a test row or duplicate one."""
        for codes in (self.first_duplicate_index, self.groups):
            if codes is not None:
                rows = rows[~np.isin(codes[rows], codes[test])]
        return rows


def can_split_any_rows(cv: Any) -> bool:
    """Return True for a count or a splitter. Index pairs apply only to the full data."""
    return isinstance(cv, Integral) or hasattr(cv, "split")


def _renumber_codes(codes: Array) -> Array:
    return np.unique_inverse(codes).inverse_indices


def _assign_folds(
    group_ids: Array, strata: Array, fold_count: int, group_count: int, seed: int
) -> Array:
    """Return each group's fold index, or -1 for a group that has no row in ``group_ids``.

    The assignment is greedy, largest group first. A group joins the fold that has the smallest
    fraction of its classes; ties go to the smallest fold.
    """
    class_sizes = np.bincount(strata)
    shape = (group_count, len(class_sizes))
    fractions = csr_array((1 / class_sizes[strata], (group_ids, strata)), shape)
    group_sizes = np.bincount(group_ids, minlength=group_count)
    group_classes = np.zeros(group_count, np.intp)  # Any one class of each group.
    group_classes[group_ids] = strata
    tie_breakers = np.random.default_rng(seed).random(group_count)
    order = np.lexsort((tie_breakers, group_classes, -group_sizes))
    fold_fractions, fold_sizes = np.zeros((fold_count, len(class_sizes))), np.zeros(fold_count)
    fold_ids = np.full(group_count, -1)
    for group in order[: np.count_nonzero(group_sizes)]:
        entries = slice(fractions.indptr[group], fractions.indptr[group + 1])
        classes, weights = fractions.indices[entries], fractions.data[entries]
        fold = fold_ids[group] = np.lexsort((fold_sizes, fold_fractions[:, classes] @ weights))[0]
        fold_fractions[fold, classes] += weights
        fold_sizes[fold] += group_sizes[group]
    return fold_ids

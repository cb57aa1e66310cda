"""Decide which rows depend on each other: those of one subject, and copies of one row."""

from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np
from scipy.sparse import coo_array, csgraph

from drkit.core.contract.notes import Note
from drkit.core.inputs.targets import read_labels
from drkit.errors import InputError, Message, Parameter, format_count, format_list
from drkit.evaluate.model_selection.dataset import Dataset
from drkit.evaluate.model_selection.identifiers import DISABLE_DETECTION
from drkit.evaluate.model_selection.target import Target
from drkit.numerics import Array, Matrix, find_duplicate_rows, to_dense

_GROUPS = Parameter("groups")
# Heuristics for equal rows that are independent observations of discrete features. A column is
# discrete with up to this many values, or with at most half as many as there are distinct rows.
_MAX_DISCRETE_LEVELS = 12
# Copies agree in y. This fraction of the sets of equal rows must disagree,
_MIN_CONFLICT_FRACTION = 1 / 3
# or independent columns must explain this fraction of the equal pairs (one copy of each row of a
# sparsely filled grid gives less),
_MIN_EXPLAINED_FRACTION = 0.7
# or the average set must have this many rows, which exceeds the usual oversampling.
_MIN_COINCIDENT_SET_SIZE = 20


def merge_partitions(first: Array, second: Array) -> Array:
    """Return codes from 0 that join the rows that share a code in either array."""
    first, second = (np.unique_inverse(codes).inverse_indices for codes in (first, second))
    offset = first.max() + 1
    # A bipartite graph, in which each row joins its two codes.
    shape = (offset + second.max() + 1,) * 2
    edges = coo_array((np.ones(len(first)), (first, offset + second)), shape)
    return np.asarray(csgraph.connected_components(edges, directed=False)[1][first])


def find_uniform_sets(set_ids: Array, target: Target, rows: Array) -> Array:
    """Return for each set whether its ``rows`` all have one y. ``set_ids`` are codes from 0."""
    values = target.values[rows].reshape(len(rows), -1)
    first = np.unique(set_ids, return_index=True)[1]
    return np.asarray(np.bincount(set_ids, (values != values[first[set_ids]]).any(axis=1)) == 0)


def resolve_groups(
    data: Dataset, groups: Any, ids: Mapping[str, Array], notes: list[Note]
) -> Array | None:
    """Return group codes from the user's ``groups``, or else from the IDs that repeat."""
    ids = {name: codes for name, codes in ids.items() if not _encodes_classes(codes, data.target)}
    if groups is not None:
        codes = read_labels(groups, data.n_rows, name="groups").codes
        if (codes < 0).any():
            raise InputError(t"{_GROUPS} has missing values; every row needs one.")
        group_count = codes.max() + 1
        split = [name for name in ids if merge_partitions(codes, ids[name]).max() + 1 < group_count]
        if split:
            message = Message(
                t"{_GROUPS} separates rows that share an ID in {format_list(split)}. If those rows "
                t"are related, the scores are optimistic."
            )
            notes.append(Note("ids_split", message, serious=True))
        return codes
    if not ids:
        return None
    codes = reduce(merge_partitions, ids.values())
    group_count = len(np.unique(codes))
    if 2 * group_count <= min(len(np.unique(column)) for column in ids.values()):
        raise InputError(
            t"The IDs in {format_list(ids)} repeat and are crossed, so it is unclear which rows "
            t"are related. Pass the subject's ID as {_GROUPS}, or {DISABLE_DETECTION}."
        )
    message = Message(
        t"Rows that share an ID in {format_list(ids)} stay in one fold "
        t"({format_count(group_count, 'group')}). {_GROUPS} or {DISABLE_DETECTION} overrides that."
    )
    notes.append(Note("grouped_by_id", message))
    return codes


def find_copies(data: Dataset, notes: list[Note]) -> Array:
    """Return the index of the first row of which each row is a copy, or else its own index.

    Discrete features repeat by coincidence, and new rows will equal training rows too. Holding such
    rows out together would score only unseen combinations, on unbalanced folds.
    """
    first_indices, all_rows = find_duplicate_rows(data.features.X), np.arange(data.n_rows)
    if (first_indices == all_rows).all() or not _are_coincidences(data, first_indices):
        return first_indices
    message = "The features are discrete, so equal rows count as independent observations."
    notes.append(Note("discrete_rows", message))
    return all_rows


def _encodes_classes(ids: Array, target: Target | None) -> bool:
    """Return whether the IDs are what is predicted: no class has two of them."""
    if target is None or target.classes is None:
        return False
    pairs = np.column_stack([target.values, ids])[target.is_labeled]
    return len(np.unique(pairs, axis=0)) == len(target.classes) == len(np.unique(pairs[:, 1]))


def _are_coincidences(data: Dataset, first_indices: Array) -> bool:
    distinct_rows, set_sizes = np.unique(first_indices, return_counts=True)
    match_probability = _compute_match_probability(data.features.X[distinct_rows], set_sizes)
    if match_probability is None:
        return False
    explained_pairs = match_probability * data.n_rows * (data.n_rows - 1)
    if explained_pairs >= _MIN_EXPLAINED_FRACTION * (set_sizes * (set_sizes - 1)).sum():
        return True
    if set_sizes.mean() >= _MIN_COINCIDENT_SET_SIZE:
        return True
    if data.target is None:
        return False
    rows = np.flatnonzero(data.target.is_labeled)
    set_ids = np.unique_inverse(first_indices[rows]).inverse_indices
    has_conflict = ~find_uniform_sets(set_ids, data.target, rows)[np.bincount(set_ids) > 1]
    return bool(has_conflict.sum() > max(1, _MIN_CONFLICT_FRACTION * len(has_conflict)))


def _compute_match_probability(distinct_rows: Matrix, set_sizes: Array) -> float | None:
    """Compute the probability of two equal rows under independent columns; None if not discrete."""
    row_count, column_count = distinct_rows.shape
    if column_count >= row_count > _MAX_DISCRETE_LEVELS**2 or column_count > 1000:
        return None  # Wide rows do not coincide, and the loop would be slow.
    probability = 1.0
    for j in range(column_count):
        levels = np.unique_inverse(to_dense(distinct_rows[:, [j]])[:, 0]).inverse_indices
        if levels.max() >= max(_MAX_DISCRETE_LEVELS, row_count / 2):
            return None
        probability *= np.square(np.bincount(levels, set_sizes) / set_sizes.sum()).sum()
    return probability

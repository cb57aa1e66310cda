"""Stratified random samples of rows that keep the class proportions and every small class.

Each row draws a priority between 0 and 1, and the lowest are selected. The priorities of a class
are evenly spaced, so any threshold selects the classes in proportion.
"""

import numpy as np

from drkit.numerics.types import Array


def draw_stratified_sample(
    codes: Array, sample_size: int, rng: np.random.Generator, group_size: int
) -> Array:
    """Draw a sample of rows that is stratified by class.

    Parameters
    ----------
    codes : ndarray of int, shape (n_samples,)
        The class of each row, from 0 up. The rows with -1 form one more class.
    sample_size : int
        The maximum number of rows.
    rng : Generator
    group_size : int
        Each class contributes rows in groups of this size, and gets its first group before any
        class gets a second.

    Returns
    -------
    ndarray of int, shape (min(n_samples, sample_size),)
        Row indices, ascending.
    """
    priorities = draw_priorities(codes, rng, group_size)[0]
    return select_by_priority(codes, priorities, sample_size, group_size)


def draw_priorities(
    codes: Array, rng: np.random.Generator, group_size: int = 1
) -> tuple[Array, Array]:
    """Draw the sampling priority of each row, with the parameters of `draw_stratified_sample`.

    Returns
    -------
    priorities : ndarray, shape (n_samples,)
        From 0 up, and equal within each group of ``group_size`` rows of a class.
    ranks : ndarray of int, shape (n_samples,)
        Each row's position in a random order of its class.
    """
    order = rng.permutation(len(codes))
    ranks = np.empty_like(order)
    ranks[order] = rank_within_class(codes[order])
    class_sizes = np.bincount(codes + 1)
    offsets = rng.random(len(class_sizes))[codes + 1]
    return (ranks - ranks % group_size + offsets) / class_sizes[codes + 1], ranks


def select_by_priority(
    codes: Array, priorities: Array, sample_size: int, min_class_size: int
) -> Array:
    """Select the rows with the lowest priority values.

    Parameters
    ----------
    codes : ndarray of int, shape (n_samples,)
        The class of each row, from -1 up.
    priorities : ndarray, shape (n_samples,)
    sample_size : int
        The maximum number of rows.
    min_class_size : int
        This many rows of each class are selected before all others.

    Returns
    -------
    ndarray of int, shape (min(n_samples, sample_size),)
        Row indices, ascending.
    """
    order = np.argsort(priorities, kind="stable")
    is_reserved = rank_within_class(codes[order]) < min_class_size
    return np.sort(np.concatenate([order[is_reserved], order[~is_reserved]])[:sample_size])


def rank_within_class(codes: Array) -> Array:
    """Count, for each row, the earlier rows of the same class.

    Parameters
    ----------
    codes : ndarray of int, shape (n_samples,)
        The class of each row, from -1 up.

    Returns
    -------
    ndarray of int, shape (n_samples,)
    """
    class_sizes = np.bincount(codes + 1)
    ranks = np.empty(len(codes), np.intp)
    class_starts = np.repeat(np.cumsum(class_sizes) - class_sizes, class_sizes)
    ranks[argsort_codes(codes + 1)] = np.arange(len(codes)) - class_starts
    return ranks


def argsort_codes(codes: Array) -> Array:
    """Return the stable sorting order of small non-negative integers."""
    # NumPy sorts integers of up to 16 bits by radix, in linear time.
    return np.argsort(codes.astype(np.min_scalar_type(codes.max(initial=0))), kind="stable")


def invert_permutation(order: Array) -> Array:
    """Compute ``np.argsort(order)`` for a permutation, in linear time.

    Returns
    -------
    ndarray of int32, shape (len(order),)
        The position of each index in ``order``.
    """
    inverse = np.empty(len(order), np.int32)
    inverse[order] = np.arange(len(order))
    return inverse

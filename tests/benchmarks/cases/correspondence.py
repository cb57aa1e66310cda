"""Correspondence analysis of categories, mixed tables and counts, against prince."""

from functools import partial

import numpy as np
import pandas as pd

import drkit
from tests.benchmarks.case import Case

COMPONENT_COUNT = 5


def generate_table(row_count, numeric_count):
    """Thirty columns that share three factors. A categorical one has 3 to 8 text levels."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(row_count, 3)) @ rng.normal(size=(3, 30))
    values += rng.normal(size=values.shape)
    frame = pd.DataFrame(values).add_prefix("column_")
    for j, name in enumerate(frame.columns[numeric_count:]):
        codes = np.digitize(frame[name], np.linspace(-2, 2, 2 + j % 6))
        frame[name] = np.array(list("abcdefgh"))[codes]
    return frame, None


def run_drkit(method, X, y):
    return drkit.reduce(X, method, COMPONENT_COUNT)[0]


def run_prince(method, X, y):
    import prince

    model = getattr(prince, method.upper())(n_components=COMPONENT_COUNT, random_state=0)
    return model.fit_transform(X).to_numpy()


CASES = [
    Case(
        f"{method}/{row_count}x30",
        partial(generate_table, row_count, numeric_count),
        partial(run_drkit, method),
        {"prince": partial(run_prince, method)},
        lambda X, y, scores: {"inertia": scores.var(axis=0).sum()},
        5 if row_count == 100_000 else None,
        long=row_count > 100_000,
    )
    for method, numeric_count in (("mca", 0), ("famd", 15))
    for row_count in (1000, 100_000, 1_000_000)
]

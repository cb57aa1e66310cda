"""A benchmark case: its data, its contenders, and the quality measure of their results."""

import importlib
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from tests.benchmarks import cases


def take_spaced_rows(X, y):
    """Enough rows to load and compile what the full run needs."""
    step = max(1, X.shape[0] // 1500)
    return X[::step], None if y is None else y[::step]


@dataclass(frozen=True)
class Case:
    name: str  # "topic/data", such as "pca/F784"
    data: Callable  # () -> (X, y)
    run_drkit: Callable  # (X, y) -> result
    peers: Mapping[str, Callable] = field(default_factory=dict)
    quality: Callable | None = None  # (X, y, result) -> {measure: value}
    target: float | None = None  # the fastest peer's time over drkit's
    warm_up: Callable | None = take_spaced_rows  # (X, y) -> the input of an untimed first call
    long: bool = False  # left out unless asked for with --long

    @property
    def contenders(self):
        return {"drkit": self.run_drkit, **self.peers}


def load_cases(topic=None):
    """Every case by name, each with the module that defines it."""
    topics = [topic] if topic else [info.name for info in pkgutil.iter_modules(cases.__path__)]
    return {
        case.name: (name, case)
        for name in topics
        for case in importlib.import_module(f"{cases.__name__}.{name}").CASES
    }

"""The conformance kit: the edge cases that a method must handle, selected by its traits.

In a plugin's tests::

    @drkit.testing.parametrize_with_checks([MyMethod()])
    def test_conforms(check):
        check()
"""

import reprlib
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from drkit.core.contract.method import Method
from drkit.core.registry.discovery import resolve_method
from drkit.errors import DrkitWarning
from drkit.numerics import to_dense
from drkit.testing import contract, edge_cases, fitted_model, sample_weights
from drkit.testing.harness import Check, Harness

__all__ = ["MethodCheck", "check_method", "list_checks", "parametrize_with_checks"]


@dataclass(frozen=True)
class MethodCheck:
    """One check on one method. Calling it raises AssertionError if the method fails."""

    harness: Harness
    check: Check

    def __call__(self) -> None:
        self.harness.latest_input = self.harness.X, {}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DrkitWarning)
            try:
                self.check.function(self.harness)
            except Exception as error:
                error.add_note(f"  input: {_format_input(*self.harness.latest_input)}")
                error.add_note(f"  remedy: {self.check.remedy}")
                raise

    def __str__(self) -> str:
        method = self.harness.method
        params = [f"{name}={getattr(method, name)}" for name in sorted(method.model_fields_set)]
        return "-".join([method.name, *params, self.check.function.__name__])


def _format_input(X: Any, keywords: dict[str, Any]) -> str:
    settings = "".join(f", {name}={reprlib.repr(value)}" for name, value in keywords.items())
    first_values = np.array2string(to_dense(X[:1]).ravel()[:6], precision=3)
    return f"{type(X).__name__} of shape {X.shape} in {X.dtype}, from {first_values}{settings}"


def list_checks(method: str | Method) -> list[MethodCheck]:
    """List the checks that apply to a method's traits.

    Parameters
    ----------
    method : str or Method
        The name of an installed method, or a configured method.

    Returns
    -------
    list of MethodCheck
    """
    harness = Harness(resolve_method(method, {}))
    modules = contract, edge_cases, fitted_model, sample_weights
    members = (m for module in modules for m in vars(module).values())
    return [MethodCheck(harness, m) for m in members if isinstance(m, Check) and m.applies(harness)]


def check_method(method: str | Method) -> None:
    """Run every check that applies to a method.

    Parameters
    ----------
    method : str or Method
        The name of an installed method, or a configured method.

    Raises
    ------
    AssertionError
        If any check fails. The message lists all failures, each with its input and a remedy.
    """
    failures = []
    for check in list_checks(method):
        try:
            check()
        except Exception as error:
            failures += [f"{check}: {type(error).__name__}: {error}", *error.__notes__]
    if failures:
        raise AssertionError("\n".join(failures))


def parametrize_with_checks(methods: Iterable[str | Method]) -> Callable[..., Any]:
    """Parametrize a pytest test with each check of each method.

    Parameters
    ----------
    methods : iterable of str or Method
        Names of installed methods, or configured methods.

    Returns
    -------
    callable
        A decorator that passes each `MethodCheck` as the argument ``check``.
    """
    import pytest

    checks = [check for method in methods for check in list_checks(method)]
    return pytest.mark.parametrize("check", checks, ids=str)

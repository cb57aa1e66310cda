"""Show ``sample_weight`` in the signature of ``fit`` only if the estimator's method takes it.

scikit-learn's meta-estimators and checks read that signature to decide whether to pass weights.
"""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, cast


class _BoundFit(partial[Any]):
    """A bound method. Its signature is computed on demand, because that resolves the method."""

    @property
    def __signature__(self) -> inspect.Signature:
        hidden = ("self",) if self.args[0]._takes_weights() else ("self", "sample_weight")
        signature = inspect.signature(self.func)
        parameters = [value for name, value in signature.parameters.items() if name not in hidden]
        return signature.replace(parameters=parameters)


class _FitDescriptor:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def __get__(self, estimator: Any, owner: type | None = None) -> Callable[..., Any]:
        if estimator is None:  # Metadata routing reads the signature from the class.
            return self._function
        bound = _BoundFit(self._function, estimator)
        vars(bound).update(__name__=self._function.__name__, __doc__=self._function.__doc__)
        return bound


def hide_unsupported_weights[F: Callable[..., Any]](function: F) -> F:
    """Decorate a fitting method of a `MethodEstimator` that has the parameter ``sample_weight``."""
    return cast(F, _FitDescriptor(function))

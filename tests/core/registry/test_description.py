from typing import Literal

import pytest

import drkit
from drkit.core.registry.description import describe_component


def get_values(component, name):
    parameters = describe_component(component)["parameters"]
    return next(parameter["values"] for parameter in parameters if parameter["name"] == name)


@pytest.mark.parametrize("precomputed", [False, True])
@pytest.mark.parametrize(
    ("base", "name", "other_value"),
    [(drkit.MetricMethod, "metric", "'cosine'"), (drkit.KernelMethod, "kernel", "'rbf'")],
)
def test_precomputed_is_listed_only_with_trait(base, name, other_value, precomputed):
    class Example(base):
        traits = drkit.Traits(precomputed=precomputed)

    Example.name = "example"
    values = get_values(Example, name)
    assert ("'precomputed'" in values) == precomputed
    assert other_value in values
    assert values.endswith("'")


def test_precomputed_is_listed_for_unrelated_parameter():
    class Example(drkit.Method):
        name = "example"
        weights: Literal["uniform", "precomputed"] = "uniform"

    assert get_values(Example, "weights") == "'uniform', 'precomputed'"

"""On any small table, with any parameters, a method gives valid scores or an InputError."""

import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import drkit


def list_values(schema, definitions):
    """List boundary and typical values for the JSON schema of a parameter."""
    if "$ref" in schema:
        return list_values(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if "anyOf" in schema:
        return [value for member in schema["anyOf"] for value in list_values(member, definitions)]
    if "enum" in schema or "const" in schema:
        literals = schema.get("enum") or [schema["const"]]
        return [value for value in literals if value not in ("precomputed", "umap-learn")]
    candidates = {
        "boolean": [False, True],
        "integer": [0, 1, 2, 3, 7, 40],
        "number": [0.0, 1e-6, 0.3, 0.5, 1.0, 3.0, 100.0],
        "array": [(4,), (6, 3)],
    }
    return candidates.get(schema["type"], [None])


@st.composite
def draw_problem(draw, method):
    n, d = draw(st.sampled_from([2, 3, 5, 12, 40])), draw(st.sampled_from([1, 2, 3, 8, 50]))
    rank = draw(st.integers(1, d))
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    X = rng.normal(size=(n, rank)) @ rng.normal(size=(rank, d))
    X = draw(
        st.sampled_from(
            [
                X,
                X.round(),  # ties
                X * (rng.random(X.shape) < 0.2),  # zero rows and columns
                X[rng.integers(max(2, n // 3), size=n)],  # duplicate rows
                X**5 * 10.0 ** rng.integers(-4, 5, d),  # heavy tails, in any units
                X + 1000 * (np.arange(n) % 2)[:, None],  # distant clusters
            ]
        )
    )
    X = abs(X) if method.traits.non_negative else X
    X = X.astype(draw(st.sampled_from([np.float64, np.float32, np.int64])))
    y = {
        "none": None,
        "labels": rng.integers(draw(st.integers(2, 5)), size=n),
        "numeric": rng.normal(size=n),
        "view": rng.normal(size=(n, 3)),
    }[method.traits.y]
    model_schema = method.model_json_schema()
    schemas, definitions = model_schema["properties"], model_schema.get("$defs", {})
    names = draw(st.lists(st.sampled_from(sorted(schemas)), max_size=2)) if schemas else []
    params = {
        name: draw(st.sampled_from(list_values(schemas[name], definitions))) for name in names
    }
    k = draw(st.sampled_from([None, None, 1, 2, 3]))
    return X, {"y": y, "n_components": k, "standardize": draw(st.booleans()), **params}


@pytest.mark.parametrize("name", drkit.methods())
@settings(max_examples=max(12, settings.default.max_examples // 2))
@given(data=st.data())
def test_reduce_returns_valid_scores_or_raises_input_error(name, data):
    X, keywords = data.draw(draw_problem(drkit.methods()[name]))
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        warnings.simplefilter("ignore", drkit.DrkitWarning)
        try:
            scores, info = drkit.reduce(X, name, **keywords)
        except drkit.InputError:
            return
        assert scores.shape == (len(X), keywords["n_components"] or info.n_components)
        assert scores.dtype == (np.float32 if X.dtype == np.float32 else np.float64)
        assert np.isfinite(scores).all()
        assert np.isfinite(info.transform(X[::-1] * 0.9)).all()
        assert info.inverse_transform(scores).shape == X.shape

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.colors import to_rgba_array
from scipy.spatial.distance import pdist

from drkit.plot.colors import GRAY, MAX_CLASSES, PALETTE, read_coloring

# Linear RGB as dichromats see it (Machado, Oliveira and Fernandes 2009), to three decimals.
VISION_MATRICES = {
    "normal": np.eye(3),
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}
RGB_TO_XYZ = np.array([[0.412, 0.358, 0.180], [0.213, 0.715, 0.072], [0.019, 0.119, 0.950]])


@pytest.mark.parametrize("vision", VISION_MATRICES)
def test_palette_stays_distinct_for_color_blind_readers(vision):
    rgb = to_rgba_array([*PALETTE, GRAY, "white"])[:, :3]
    perceived = np.clip(
        ((rgb + 0.055) / 1.055) ** 2.4 @ np.transpose(VISION_MATRICES[vision]), 0, 1
    )
    x, y, z = np.cbrt(perceived @ RGB_TO_XYZ.T / RGB_TO_XYZ.sum(axis=1)).T
    lab = np.column_stack([116 * y, 500 * (x - y), 200 * (y - z)])
    assert pdist(lab).min() > 12  # About 2 is just noticeable.


@pytest.mark.parametrize(
    ("color", "are_labels"),
    [
        (["a", "b"], True),
        ([True, False], True),
        ([3.0, 8.0, np.nan], True),
        (range(1, 66), True),
        (pd.Categorical([0.5, 1.5]), True),
        ([0.5, 1.5], False),
        (range(18, 80), False),
        (range(500), False),
    ],
)
def test_auto_kind_distinguishes_labels_from_values(color, are_labels):
    assert bool(read_coloring(color, len(color)).classes) == are_labels


def test_explicit_kind_overrides_inference():
    assert read_coloring([1, 2], 2, kind="values").scale.vmax == 2
    assert read_coloring([0.5, 1.5], 2, kind="labels").classes == ("0.5", "1.5")


@given(st.lists(st.none() | st.integers(-1, 5) | st.sampled_from(["a", "_b", "B"]), min_size=1))
def test_row_codes_index_legend_entries(labels):
    coloring = read_coloring(labels, len(labels))
    expected = ["no label" if label is None else str(label) for label in labels]
    assert [coloring.classes[code] for code in coloring.codes] == expected
    assert sorted(coloring.compute_drawing_order()) == list(range(len(labels)))


@given(st.lists(st.floats(width=32), min_size=1))
def test_shades_are_monotonic_and_missing_values_are_gray(values):
    coloring, values = read_coloring(values, len(values), kind="values"), np.array(values)
    is_finite = np.isfinite(values)
    assert np.array_equal(coloring.is_gray, ~is_finite)
    assert np.all(np.diff(coloring.codes[is_finite][np.argsort(values[is_finite])]) >= 0)


def test_color_scale_clips_outlier():
    coloring = read_coloring(np.append(np.linspace(0, 1, 200), 1e9), 201)
    assert coloring.clipped == "max"
    assert len(set(coloring.codes)) > 100


def test_smallest_classes_beyond_limit_are_gray():
    labels = [f"c{i}" for i in range(100)] + ["c99"] * 5 + [None]
    coloring = read_coloring(labels, len(labels))
    assert coloring.classes[MAX_CLASSES - 1 :] == ("c99", "20 more, or no label")
    assert coloring.is_gray.sum() == 21


def test_drawing_order_shuffles_classes_after_gray_rows():
    coloring = read_coloring(["a"] * 100 + ["b"] * 100 + [None] * 5, 205)
    ordered_codes = coloring.codes[coloring.compute_drawing_order()]
    assert set(ordered_codes[:5]) == {2}
    assert 0.3 < ordered_codes[-100:].mean() < 0.7

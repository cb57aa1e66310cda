import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from drkit.numerics.runtime import simd
from drkit.numerics.runtime.jit import jit_kernel
from drkit.numerics.runtime.simd import VECTOR_WIDTH


@jit_kernel
def apply_operations(values, out):
    x = simd.load(values, 0)
    simd.store(out, 0, simd.exp2(x))
    simd.store(out, VECTOR_WIDTH, simd.log2(simd.exp2(x)))
    simd.store(out, 2 * VECTOR_WIDTH, simd.select_if_positive(x, simd.sqrt(x), (1.0 - x) / 2.0))
    return simd.reduce_sum(x), simd.reduce_min(x), simd.extract_lane(x, 5)


@given(arrays(np.float32, VECTOR_WIDTH, elements=st.floats(-100, 100, width=32)))
def test_vector_operations_match_numpy(values):
    out = np.empty((3, VECTOR_WIDTH), np.float32)
    total, minimum, lane_value = apply_operations(values, out)
    clipped = np.clip(values, -80, 80)
    np.testing.assert_allclose(out[0], np.exp2(clipped), rtol=1e-5)
    np.testing.assert_allclose(out[1], clipped, atol=1e-4)
    expected = np.where(values > 0, np.sqrt(np.abs(values)), (1 - values) / 2)
    np.testing.assert_allclose(out[2], expected, rtol=1e-6)
    np.testing.assert_allclose(total, values.sum(), atol=1e-3)
    assert (minimum, lane_value) == (values.min(), values[5])


@jit_kernel
def add_clipped_pairs(pairs, indices):
    x, y = simd.load_pairs(pairs, 0)
    other_x, other_y = simd.gather_pairs(pairs, 2, indices, 1)
    simd.add_pairs(pairs, VECTOR_WIDTH, simd.minimum(x, other_x), simd.maximum(y, other_y))


def test_pair_operations_match_numpy():
    rng = np.random.default_rng(0)
    pairs = rng.normal(size=(2 * VECTOR_WIDTH, 2)).astype(np.float32)
    indices = rng.integers(0, 14, 1 + VECTOR_WIDTH, dtype=np.int32)
    expected, gathered = pairs.copy(), pairs[2 + indices[1:]]
    expected[VECTOR_WIDTH:, 0] += np.minimum(pairs[:VECTOR_WIDTH, 0], gathered[:, 0])
    expected[VECTOR_WIDTH:, 1] += np.maximum(pairs[:VECTOR_WIDTH, 1], gathered[:, 1])
    add_clipped_pairs(pairs, indices)
    np.testing.assert_array_equal(pairs, expected)


@jit_kernel
def apply_row_operations(rows, indices, exponent, out):
    width = rows.shape[1]
    simd.prefetch_line(rows, width)
    simd.transpose_tile(rows, width + 3, width, out, 0, VECTOR_WIDTH)
    simd.store(out, 8 * VECTOR_WIDTH, simd.gather_squared_distances(rows, width, 2, indices, 1))
    simd.store(out, 9 * VECTOR_WIDTH, simd.load_scalar(rows, simd.load_index(indices, 4)))
    simd.store(out, 10 * VECTOR_WIDTH, simd.approximate_power(simd.load(rows, 0), exponent))


@given(st.integers(0, 2**32), st.sampled_from([16, 24]), st.floats(-2, 3))
def test_row_operations_match_numpy(seed, width, exponent):
    rng = np.random.default_rng(seed)
    rows = np.exp(rng.uniform(-15, 15, (12, width))).astype(np.float32)
    indices = rng.integers(12, size=1 + VECTOR_WIDTH, dtype=np.int32)
    out = np.empty((11, VECTOR_WIDTH), np.float32)
    apply_row_operations(rows, indices, exponent, out)
    np.testing.assert_array_equal(out[:8], rows[1:9, 3:11].T)
    np.testing.assert_allclose(out[8], np.square(rows[2:10] - rows[indices[1:]]).sum(1), rtol=1e-5)
    np.testing.assert_array_equal(out[9], rows.flat[indices[4]])
    expected = rows[0, :VECTOR_WIDTH] ** exponent
    np.testing.assert_allclose(out[10], expected, rtol=0.032 * (1 + abs(exponent)))

from scipy import sparse

from drkit.numerics.eigen.shift_invert import estimate_separator_size


def test_separator_of_grid_is_its_diagonal():
    path = sparse.eye_array(20, k=1) + sparse.eye_array(20, k=-1)
    assert estimate_separator_size(sparse.csr_array(sparse.kronsum(path, path))) == 20

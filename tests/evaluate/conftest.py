import joblib
import pytest


@pytest.fixture
def single_worker():
    """Default to one worker process. Each further one repeats the imports and loads the kernels."""
    with joblib.parallel_config(n_jobs=1):
        yield

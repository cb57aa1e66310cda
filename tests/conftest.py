import os

from hypothesis import HealthCheck, Phase, settings

# Test workers already fill the cores; BLAS threads on top of them only spin.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile(
    "drkit",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("drkit")
settings.register_profile(
    "thorough", settings.get_profile("drkit"), max_examples=200, phases=[Phase.generate]
)

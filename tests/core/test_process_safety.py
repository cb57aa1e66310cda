"""Forks, kills, full disks, unwritable directories and damaged caches, each in its own process."""

import os
import signal
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and signals")

KERNEL = """
from drkit.numerics import jit_kernel

@jit_kernel
def double_value(x):
    return 2 * x

assert double_value(4) == 8
print(sum(double_value.stats.cache_hits.values()))
"""
FULL_DISK = f"""
import resource, sys, drkit, numpy as np
from drkit.tables.write import write_table
resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))
{KERNEL}
scores, info = drkit.reduce(np.random.default_rng(0).normal(size=(500, 3)))
for path in sys.argv[1:]:
    try:
        info.save(path) if path.endswith("drkit") else write_table(dict(dim=scores), path)
    except drkit.DrkitError as error:
        print(error)
"""


def run_python(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=600
    )


def test_corrupt_compile_cache_is_rebuilt(tmp_path):
    script = tmp_path / "doubling.py"
    script.write_text(KERNEL)
    cache = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    assert run_python(script, **cache).stdout == "0\n"
    for path in (tmp_path / "cache").rglob("*.nb?"):
        path.write_bytes(path.read_bytes()[:40])
    assert [run_python(script, **cache).stdout for _ in range(2)] == ["0\n", "1\n"]


def test_kernels_run_without_writable_cache(tmp_path):
    script = tmp_path / "doubling.py"
    script.write_text(KERNEL)
    # A file where a directory should be stops even root from writing.
    blocked = tmp_path / "__pycache__"
    blocked.touch()
    result = run_python(script, HOME=str(blocked), XDG_CACHE_HOME=str(blocked), NUMBA_CACHE_DIR="")
    assert result.stdout == "0\n", result.stderr


def test_full_disk_preserves_results_and_existing_files(tmp_path):
    """Past the limit on file size, the system fails a write as it does on a full disk."""
    script, directory = tmp_path / "doubling.py", tmp_path / "full"
    script.write_text(FULL_DISK)
    directory.mkdir()
    paths = [directory / f"old.{kind}" for kind in ("csv", "drkit", "mat", "parquet", "xlsx")]
    for path in paths:
        path.write_text("old")
    result = run_python(
        script, *paths, NUMBA_CACHE_DIR=str(tmp_path / "cache"), TMPDIR=str(directory)
    )
    errors = [f"Cannot write {path}: File too large." for path in paths]
    assert (result.stdout.splitlines(), result.stderr) == (["0", *errors], "")
    assert {path: path.read_text() for path in directory.iterdir()} == dict.fromkeys(paths, "old")


def test_forked_child_reproduces_parent_fit():
    script = """
import multiprocessing, drkit, numpy as np
X = drkit.datasets.swiss_roll(600).X
def fit():
    return drkit.reduce(X, "tsne", n_jobs=2)[0]
expected = fit()
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert np.array_equal(pool.apply(fit), expected)
"""
    result = run_python("-c", script)
    assert result.returncode == 0, result.stderr


def test_sigkill_during_save_preserves_existing_file(tmp_path):
    path = tmp_path / "model.drkit"
    path.write_text("old")
    script = """
import os, signal, sys, drkit, numpy as np
info = drkit.reduce(np.eye(5))[1]
np.save = lambda *args, **keywords: os.kill(os.getpid(), signal.SIGKILL)
info.save(sys.argv[1])
"""
    assert run_python("-c", script, path).returncode == -signal.SIGKILL
    assert path.read_text() == "old"

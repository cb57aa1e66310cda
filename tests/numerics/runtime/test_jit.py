"""The compile cache, tested on a plugin package whose kernel inlines constants from other files."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import drkit
from drkit.numerics.runtime.jit import compute_source_digest

KERNEL = """
from drkit.numerics import jit_kernel
from drkit.numerics.runtime.simd import VECTOR_WIDTH
from plugin.constants import FACTOR

@jit_kernel
def scale(x):
    return FACTOR * VECTOR_WIDTH * x
"""
CALL = """
from plugin.kernel import scale
print(scale(1), sum(scale.stats.cache_hits.values()))
"""
# Larger than numba's index, and smaller than any machine code.
LIMIT_FILE_SIZE = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))"
KILL_BEFORE_RENAME = """
import os, signal
os.replace = lambda *paths: os.kill(os.getpid(), signal.SIGKILL)
"""
needs_posix = pytest.mark.skipif(sys.platform == "win32", reason="needs rlimits and signals")


class Project:
    def __init__(self, directory):
        self.directory = directory
        (directory / "plugin").mkdir()
        (directory / "plugin/__init__.py").touch()
        (directory / "plugin/kernel.py").write_text(KERNEL)
        self.set_factor(2)

    def set_factor(self, factor):
        (self.directory / "plugin/constants.py").write_text(f"FACTOR = {factor}\n")

    def run_script(self, *parts, expected_status=0):
        """Run a script that can import the plugin, and return the numbers that it prints."""
        process = subprocess.run(
            [sys.executable, "-B", "-c", "\n".join(parts)],
            cwd=self.directory,
            env=os.environ | {"NUMBA_CACHE_DIR": str(self.directory / "cache")},
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert process.returncode == expected_status, process.stderr
        return [float(word) for word in process.stdout.split()]

    def list_cache_files(self):
        return [path for path in (self.directory / "cache").rglob("*") if path.is_file()]


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def test_changed_dependency_recompiles_and_evicts_stale_entries(project):
    assert project.run_script(CALL, "scale(1.5)") == [16, 0]
    assert project.run_script("from plugin.kernel import scale; scale(1.5)", CALL) == [16, 2]
    project.set_factor(3)
    assert project.run_script(CALL) == [24, 0]
    assert len(project.list_cache_files()) == 1


def test_changed_drkit_source_recompiles_a_plugin_kernel(project):
    copy = project.directory / "drkit"
    shutil.copytree(Path(drkit.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__"))
    assert project.run_script(CALL) == [16, 0]
    with (copy / "numerics/runtime/simd.py").open("a") as file:
        file.write("VECTOR_WIDTH = 4\n")
    assert project.run_script(CALL) == [8, 0]


@needs_posix
def test_failed_write_leaves_no_stale_code(project):
    assert project.run_script(CALL) == [16, 0]
    project.set_factor(3)
    assert project.run_script(LIMIT_FILE_SIZE, CALL) == [24, 0]
    assert project.list_cache_files() == []
    assert project.run_script(CALL) == [24, 0]


@needs_posix
def test_interrupted_write_leaves_no_stale_code(project):
    assert project.run_script(CALL) == [16, 0]
    project.set_factor(3)
    project.run_script(KILL_BEFORE_RENAME, CALL, expected_status=-signal.SIGKILL)
    assert project.run_script(CALL) == [24, 0]
    project.set_factor(4)
    assert project.run_script(CALL) == [32, 0]
    assert len(project.list_cache_files()) == 1


def test_entry_of_another_signature_is_not_loaded(project):
    project.run_script(CALL, "scale(1.5)")
    first, second = project.list_cache_files()
    contents = first.read_bytes(), second.read_bytes()
    second.write_bytes(contents[0])
    first.write_bytes(contents[1])
    assert project.run_script(CALL) == [16, 0]


def test_upgrade_under_a_running_process_does_not_poison_the_cache(project):
    # The process lists the methods and loads the old constant before it imports any kernel.
    upgrade = """
import drkit, os, time, plugin.constants
drkit.methods()
time.sleep(0.05)
with open("plugin/constants.py", "w") as file:
    file.write("FACTOR = 3")
os.utime("plugin/constants.py", (0, 0))
"""
    assert project.run_script(upgrade, CALL) == [16, 0]
    assert project.run_script(CALL) == [24, 0]


def test_digest_depends_on_source_names_and_contents_only(tmp_path, monkeypatch):
    def compute_digest(name, files):
        for relative_path, content in files.items():
            (tmp_path / name / relative_path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name / relative_path).write_text(content)
        module = type(sys)(name)
        module.__path__ = [str(tmp_path / name)]
        monkeypatch.setitem(sys.modules, name, module)
        return compute_source_digest.__wrapped__(name)

    expected = compute_digest("original", {"a/b.py": "x = 1"})
    assert (
        compute_digest("copied", {"a/b.py": "x = 1", "__pycache__/c.py": "", "d.txt": ""})
        == expected
    )
    assert compute_digest("edited", {"a/b.py": "x = 2"}) != expected
    assert compute_digest("renamed", {"a/c.py": "x = 1"}) != expected

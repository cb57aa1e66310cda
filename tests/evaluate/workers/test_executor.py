import ctypes
import importlib
import os
import re
import subprocess
import sys
import threading

from drkit.evaluate.workers.executor import ExecutorOptions, open_executor
from drkit.evaluate.workers.protocol import Failure


def run_jobs(jobs, get_job_group=id, **options):
    with open_executor(None, ExecutorOptions(**options)) as executor:
        return executor.run_jobs(lambda shared, job: job(), jobs, "", get_job_group)


def test_each_failure_mode_affects_only_its_job():
    lock = threading.Lock()
    exited, segfault, timed_out, raised, system_exit, unpicklable, succeeded = run_jobs(
        [
            lambda: os._exit(7),
            lambda: ctypes.string_at(0),
            lambda: re.match("(a+)+b", "a" * 99),  # Native code that holds the GIL.
            lambda: 1 / 0,
            sys.exit,
            lambda: lock,
            lambda: print("not a reply") or "succeeded",
        ],
        time_limit=1,
    )
    assert exited == Failure("crashed", "The worker process crashed with code 7.")
    assert segfault.status == "crashed"
    assert timed_out == Failure("timeout", "Stopped at the time limit of 1 s.")
    assert raised == Failure("failed", "ZeroDivisionError: division by zero")
    assert system_exit.reason.startswith("SystemExit")
    assert "cannot be sent" in unpicklable.reason
    assert succeeded == "succeeded"


def test_workers_are_reused():
    first, second = (run_jobs([os.getpid], n_jobs=1)[0] for _ in range(2))
    assert first == second != os.getpid()


def test_job_group_stops_at_first_failure():
    failure, skipped = run_jobs(
        [lambda: 1 / 0, lambda: 1], get_job_group=lambda job: "all", n_jobs=1
    )
    assert skipped == failure


def test_worker_with_stale_module_is_replaced(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "edited.py").write_text("def get_value(): return 1")
    module = importlib.import_module("edited")
    assert run_jobs([module.get_value], n_jobs=1) == [1]
    (tmp_path / "edited.py").write_text("def get_value(): return 22")
    assert run_jobs([importlib.reload(module).get_value], n_jobs=1) == [22]


def test_unimportable_module_is_pickled_by_value(tmp_path, monkeypatch):
    (tmp_path / "standalone.py").write_text("def get_value(): return 3")
    spec = importlib.util.spec_from_file_location("nowhere.standalone", tmp_path / "standalone.py")
    module = importlib.util.module_from_spec(spec)
    monkeypatch.setitem(sys.modules, spec.name, module)
    spec.loader.exec_module(module)
    assert run_jobs([module.get_value]) == [3]


def test_script_needs_no_main_guard_and_tolerates_startup_output(tmp_path):
    script = """
import numpy as np, pydantic, drkit

print("started")

class Scaled(drkit.Method):
    name = "scaled"
    scale: float = pydantic.Field(1.0, gt=0)

    def fit(self, task):
        return drkit.Fit(self.scale * task.X[:, :2])

X = np.random.default_rng(0).normal(size=(20, 3))
result = drkit.compare(X, methods=[Scaled(scale=2)], measures=[], n_jobs=1)
print((result.scores["scaled"] == 2 * X[:, :2]).all())
"""
    (tmp_path / "script.py").write_text(script)
    (tmp_path / "sitecustomize.py").write_text('print("banner", flush=True)')
    python_path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    process = subprocess.run(
        [sys.executable, tmp_path / "script.py"],
        env=os.environ | {"PYTHONPATH": python_path},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert (process.stdout.split(), process.stderr) == (["banner", "started", "True"], "")

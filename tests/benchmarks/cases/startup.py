"""A new process, up to the point where it can choose a method."""

import subprocess
import sys

from tests.benchmarks.case import Case


def in_new_process(script):
    return lambda X, y: subprocess.run([sys.executable, "-c", script], check=True)


CASES = [
    Case(
        "startup/import",
        data=lambda: (None, None),
        run_drkit=in_new_process("import drkit; drkit.methods()"),
        peers={"sklearn.manifold": in_new_process("import sklearn.manifold")},
        target=2,
        warm_up=lambda X, y: (X, y),
    )
]

"""Peers that need rinnd, which has no build above Python 3.12, under their own interpreter.

That interpreter runs this module, which therefore must not import drkit.
"""

import os
import pickle
import subprocess
import sys
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path

from tests.benchmarks.timing import time_contender


def get_peer_python():
    if "DRKIT_BENCHMARK_PEER_PYTHON" not in os.environ:
        raise FileNotFoundError("set DRKIT_BENCHMARK_PEER_PYTHON to a Python that has rinnd")
    return os.path.abspath(os.environ["DRKIT_BENCHMARK_PEER_PYTHON"])


@dataclass(frozen=True)
class External:
    """A contender that is warmed up and timed inside the peer interpreter."""

    run: object

    def measure_time(self, data, warm_up_data):
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "job.pickle")
            with path.open("wb") as stream:
                pickle.dump((self.run, data, warm_up_data), stream)
            command = [get_peer_python(), "-m", __name__, path]
            subprocess.run(command, check=True, cwd=Path(__file__).parents[2])
            return pickle.loads(path.read_bytes())


def run_rinnd(X, y, k, metric):
    from rinnd import RINND

    search = RINND(X, metric=metric, n_neighbors=k + 1, random_state=0, graph_only=True)
    return search.neighbor_graph[0][:, 1:]


def run_umap_learn(X, seed, **params):
    """Like pacmap it draws a seed of its own: a given one would slow it down."""
    from umap import UMAP

    return UMAP(compatibility_layout=False, **params).fit_transform(X)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    job_path = Path(sys.argv[1])
    with job_path.open("rb") as job_stream:
        job = pickle.load(job_stream)
    job_path.write_bytes(pickle.dumps(time_contender(*job)))

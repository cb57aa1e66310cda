"""Time one contender. The peer interpreter imports this too, so it must not import drkit."""

import resource
import sys
import time
from functools import partial

MIN_REPEATS, MAX_REPEATS = 3, 20
# A first run also pays for page faults, above all in a virtual machine, so it gets a longer budget.
MIN_REPEATS_BUDGET_SECONDS, BUDGET_SECONDS = 6, 1.5
SEEDS = 5


class Seeded:
    """A contender that takes a new seed at each run, and returns its embeddings of X so far."""

    def __init__(self, run, **params):
        self.run, self.embeddings = partial(run, **params), []

    def __call__(self, X, y):
        self.embeddings = [scores for scores in self.embeddings if len(scores) == len(X)]
        self.embeddings.append(self.run(X, seed=len(self.embeddings)))
        return self.embeddings[:SEEDS]


def time_contender(run, data, warm_up_data):
    """Return the shortest time of `run(*data)`, the peak memory in MB, and the last result."""
    if warm_up_data:
        run(*warm_up_data)
    times = []
    while len(times) < MAX_REPEATS and sum(times) < (
        MIN_REPEATS_BUDGET_SECONDS if len(times) < MIN_REPEATS else BUDGET_SECONDS
    ):
        result = None  # Free the last result, so that it does not count toward the peak.
        start = time.perf_counter()
        result = run(*data)
        times.append(time.perf_counter() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return min(times), peak / (2**20 if sys.platform == "darwin" else 2**10), result

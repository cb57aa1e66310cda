"""umap-learn's layout optimizer, run on drkit's graph from drkit's initialization.

Only the optimizer is called, so umap-learn's neighbor search and graph code are never compiled.
"""

import numpy as np
from umap.umap_ import simplicial_set_embedding

import drkit
from drkit.numerics import Array
from drkit_plugins.neighbor_embedding.solvers.umap_optimizer import UmapProblem


def run_umap_learn(task: drkit.Task, problem: UmapProblem, n_epochs: int) -> Array:
    """Run the serial, and therefore reproducible, optimizer with umap-learn's default rates."""
    densmap_options = problem.density and {
        "lambda": problem.density.weight,
        "frac": problem.density.epoch_fraction,
        "var_shift": problem.density.variance_shift,
        "graph_dists": problem.density.distances,
    }
    # With disable=None, tqdm displays only on a terminal.
    disable = None if task.show_progress == "auto" else not task.show_progress
    scores, _ = simplicial_set_embedding(
        data=task.X,
        graph=problem.affinities.tocoo(copy=True),
        n_components=task.n_components,
        initial_alpha=1.0,
        a=problem.a,
        b=problem.b,
        gamma=1.0,
        negative_sample_rate=5,
        n_epochs=n_epochs,
        init=problem.initial,
        random_state=np.random.RandomState(task.draw_seed()),
        metric="euclidean",  # It serves only the initializations that ``init`` replaces.
        metric_kwds={},
        densmap=densmap_options is not None,
        densmap_kwds=densmap_options or {},
        output_dens=False,
        # The published stochastic gradient descent. umap-learn plans to default to Adam instead.
        compatibility_layout=True,
        tqdm_kwds={"disable": disable, "leave": False, "desc": task.method.name},
    )
    return np.asarray(scores)

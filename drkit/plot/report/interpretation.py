"""Describe what an embedding does and does not show, from the traits of its method."""

from dataclasses import dataclass

import numpy as np

from drkit.core.contract.component import Traits
from drkit.evaluate.compare_result import MethodResult

_EVIDENCE_TEMPLATES = {
    "neighbor_recall": "{:.0%} of nearest neighbors are preserved",
    "distance_rank_correlation": "distances have a rank correlation of {:.2f} with the data's",
}


@dataclass(frozen=True)
class Interpretation:
    valid: list[str]  #: what may be inferred from the embedding
    invalid: list[str]  #: what must not be inferred
    evidence: str  #: the supporting quality measures on this data


def interpret_embedding(result: MethodResult) -> Interpretation:
    """List the valid and invalid inferences from the embedding of a successful fit."""
    assert result.scores is not None
    traits = result.method.get_active_traits() if result.method else Traits()
    axis_count = result.scores.shape[1]
    valid, invalid = [], []
    if result.supervised:
        invalid.append(
            "How well the target can be predicted. The fit used it, and can separate even random "
            "labels. Use the held-out score of a comparison."
        )
    if traits.linear:
        valid.append("Directions and trends: each axis is a weighted sum of the features.")
        invalid.append("That close points are similar: they can differ in omitted directions.")
    elif traits.graph and traits.iterative:
        valid.append("Neighbors: points that lie together are mostly similar.")
        invalid.append("Cluster sizes, or the distances between clusters.")
        invalid.append("That every cluster is a real group: continuous data can fragment.")
    elif traits.graph:
        valid.append("Neighbors, and the order of rows along a continuous path.")
        invalid.append("Straight-line distances between distant rows: it uses only short ones.")
    else:
        valid.append("The broad arrangement: which rows and groups lie near each other.")
        invalid.append("Exact distances or densities: the reduction distorts them.")
    if traits.variances and not result.supervised:
        valid.append("The main variation: the axes are chosen to hold most of it.")
    if not traits.linear:
        invalid.append("A meaning for either axis: the method gives no weights for the features.")
    if traits.iterative:
        invalid.append("Fine detail, unless it is stable across seeds (drkit stability).")
    if result.view_only or traits.view_only:
        invalid.append("Features for another model: it is for viewing only.")
    if axis_count > 2:
        invalid.append("That groups overlap: they may separate on the axes that are not shown.")
    if axis_count == 1:
        invalid.append("Anything from the height of a point: it is random, to spread them.")
    measured = [
        template.format(value)
        for name, template in _EVIDENCE_TEMPLATES.items()
        if np.isfinite(value := result.quality.get(name, np.nan))
    ]
    scope = f"In all {axis_count} axes" if axis_count > 2 else "Here"
    evidence = f"{scope}, {', and '.join(measured)}." if measured else ""
    return Interpretation(valid, invalid, evidence)

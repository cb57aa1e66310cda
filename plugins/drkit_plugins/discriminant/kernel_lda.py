from dataclasses import replace

import drkit
from drkit_plugins.discriminant.kernel_base import KERNEL_TRAITS, KernelDiscriminant


class KernelLDA(KernelDiscriminant):
    """Fisher's axes in the feature space of a kernel.

    Generalized discriminant analysis maximizes between-class scatter over within-class scatter
    plus `alpha`, and scales each axis so that the latter is one per row: distances are scaled as
    in `lda`. `eigenvalues` holds each axis's squared canonical correlation with the classes.

    It uses one kernel, whereas `kernel_srda` searches `gamma`, and spans the same subspace at an
    equal `gamma` and `alpha`. `alpha="auto"` minimizes the held-out squared error. `solver="auto"`
    is exact up to 3,000 rows, and uses 2,000 landmarks above.
    """

    name = "kernel_lda"
    axis_prefix = "LD"
    aliases = (
        "gda",
        "kda",
        "kfd",
        "kfda",
        "klda",
        "kernel_fda",
        "kernel_fisher",
        "generalized_discriminant_analysis",
    )
    traits = replace(KERNEL_TRAITS, reference="Baudat and Anouar 2000; Mika et al. 1999")

    def fit(self, task: drkit.Task) -> drkit.Fit:
        landmark_count = self.resolve_solver(task)
        return self.fit_discriminant(task, self.resolve_kernel(task), landmark_count)

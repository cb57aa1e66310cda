import pydantic

import drkit


class Sketch(drkit.Method):
    """Project onto random directions."""

    name = "sketch"
    traits = drkit.Traits(linear=True, sparse=True)
    scale: float = pydantic.Field(1.0, gt=0, description="Standard deviation of the weights.")

    def fit(self, task: drkit.Task) -> drkit.Fit:
        weights = task.rng.normal(0, self.scale, (task.n_features, task.n_components))
        return drkit.Fit(task.X @ weights, map=drkit.LinearMap(weights))


@drkit.hookimpl
def drkit_methods() -> list[type[drkit.Method]]:
    return [Sketch]

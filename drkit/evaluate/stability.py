"""Measure how much an embedding changes with the seed and along one parameter."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd

from drkit.core.contract.method import Method, MethodLike
from drkit.core.contract.notes import emit_warnings
from drkit.core.inputs.annotated import resolve_obs_column
from drkit.core.inputs.normalization import NormalizationName
from drkit.core.inputs.preprocessing import Missing
from drkit.core.inputs.preprocessing_options import Categorical
from drkit.core.inputs.targets import TargetKind, resolve_y
from drkit.core.inputs.validation import check_integer
from drkit.core.pipeline.n_components import ComponentRequest
from drkit.core.pipeline.reduce import configure_method
from drkit.core.pipeline.symmetric_input import adapt_method
from drkit.core.registry.discovery import resolve_component_request
from drkit.errors import InputError, Message, Parameter
from drkit.evaluate.agreement import EmbeddingSignature, select_cluster_count
from drkit.evaluate.formatting import TextResult, format_report
from drkit.evaluate.model_selection import candidates, trials
from drkit.evaluate.model_selection.dataset import Dataset, Fold, adapt_to_methods, read_dataset
from drkit.evaluate.model_selection.identifiers import inspect_inferred_labels
from drkit.evaluate.workers.executor import ExecutorOptions, open_executor
from drkit.evaluate.workers.protocol import Failure
from drkit.numerics import Array, find_duplicate_rows

# Heuristic: Ward's clustering takes time and memory that are quadratic in the compared rows.
_MAX_COMPARED_ROWS = 1_000
# Heuristic, the same as UMAP's default: smaller neighborhoods are more sensitive to noise.
_NEIGHBOR_COUNT = 15


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Stability(TextResult):
    """The result of `stability`. Agreement is 1 for equal embeddings, and 0 by chance.

    Attributes
    ----------
    table : DataFrame
        One row for each value of the parameter. ``seed_neighbors`` and ``seed_clusters`` are the
        agreement between seeds; ``step_neighbors`` and ``step_clusters`` are the agreement with
        the previous value. The other columns are ``stable``, ``status`` and ``reason``.
    agreement : DataFrame of shape (n_values, n_values)
        The neighborhood agreement of each pair of values. The diagonal is that between seeds.
    method : str
        The name of the method.
    parameter : str or None
        The swept parameter; None if only the seed varied.
    stable_range : tuple or None
        The first and the last of the longest run of values whose embeddings all agree; None if
        there is no such run.
    threshold : float
        The minimum neighborhood agreement within ``stable_range``.
    n_seeds : int
        The number of fits at each value.
    n_clusters : int
        The number of clusters in each embedding.
    scores : mapping
        For each value that succeeded, the embedding from the first seed, of shape
        (n_samples, n_components).
    supervised : bool
        Whether the fits used y.
    """

    table: pd.DataFrame
    agreement: pd.DataFrame
    method: str
    parameter: str | None
    stable_range: tuple[Any, Any] | None
    threshold: float
    n_seeds: int
    n_clusters: int
    scores: Mapping[Any, Array]
    supervised: bool
    _reasons: Sequence[str]  # The table's column, from which pandas drops the Parameter data.

    def format_text(self) -> Message:
        """Format the table, the failures and the stable range."""
        heading = f"{self.method}: agreement of neighborhoods and of {self.n_clusters} clusters, "
        heading += f"across {self.n_seeds} seeds"
        heading += f" and along {self.parameter}" if self.parameter else ""
        reasons = zip(self.table.index, self._reasons, strict=True)
        footer = [t"{value}: {reason}" for value, reason in reasons if reason]
        if self.stable_range is None:
            footer.append(t"Not stable: the neighborhood agreement is below {self.threshold:g}.")
        elif self.parameter is None:
            footer.append(t"Stable across seeds.")
        else:
            first, last = (
                candidates.format_setting({self.parameter: v}) for v in self.stable_range
            )
            extent = t"across seeds at {first}" if first == last else t"from {first} to {last}"
            footer.append(t"Stable {extent}.")
        table = self.table.drop(columns="reason").dropna(axis=1, how="all")
        text = table.to_string(float_format="{:.3f}".format, na_rep="")
        return format_report(heading, text, footer)


def stability(
    X: Any,
    method: MethodLike = "pca",
    n_components: ComponentRequest = None,
    *,
    y: Any = None,
    target: TargetKind = "auto",
    sweep: Mapping[str, Sequence[Any]] | None = None,
    n_seeds: int = 3,
    n_clusters: int | None = None,
    threshold: float = 0.6,
    standardize: bool = False,
    missing: Missing = "error",
    categorical: Categorical = "error",
    normalization: NormalizationName | None = None,
    sample_weight: Any = None,
    time_limit: float | None = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
    progress: bool | Literal["auto"] = "auto",
    **params: Any,
) -> Stability:
    """Fit a method over several seeds and values of one parameter, and compare the embeddings.

    Embeddings are compared on up to 1,000 distinct rows, by the overlap of each row's 15 nearest
    neighbors and by the adjusted Rand index of Ward's clusters.

    Parameters
    ----------
    X : array-like, sparse matrix, DataFrame, AnnData or Table of shape (n_samples, n_features)
        The data, with at least 4 distinct rows.
    method : str, Method or scikit-learn transformer, default="pca"
        The method to fit. The seeds replace the ``random_state`` of a transformer.
    n_components : int, float, str or DimensionEstimator, optional
        As in `reduce`.
    y : array-like of shape (n_samples,) or (n_samples, n_targets), optional
        Labels or numeric targets. By default, those of a Table.
    target : {"auto", "labels", "numeric"}, default="auto"
        Whether the numbers of y are class labels or measurements, as in `reduce`.
    sweep : mapping of str to sequence, optional
        One parameter with its values in order, such as ``{"perplexity": [10, 30, 50]}``. By
        default, the first numeric one in the method's ``search_space``. ``{}`` varies the seed
        only.
    n_seeds : int, default=3
        The number of fits at each value, at least 2.
    n_clusters : int, optional
        The number of clusters in each embedding. By default the number of classes in y, or else
        the number with the highest silhouette score.
    threshold : float, default=0.6
        The minimum neighborhood agreement, in (0, 1], for embeddings to count as the same.
    standardize : bool, default=False
        Whether to scale each column to mean 0 and variance 1.
    missing : {"error", "median", "mean"}, default="error"
        Whether to reject missing values or to impute them.
    categorical : {"error", "one_hot"}, default="error"
        Whether to encode categorical columns as indicators, as in `reduce`.
    normalization : {"log1p_total", "tfidf", "clr", "hellinger", "l2"}, optional
        The normalization of each row of counts, as in `reduce`.
    sample_weight : array-like of shape (n_samples,), optional
        How often each row counts in the fits. The agreement counts each distinct row once.
    time_limit : float, optional
        The timeout of each fit in seconds, excluding start-up and compilation.
    n_jobs : int, optional
        The number of concurrent fits, as in `compare`.
    random_state : int, Generator or None, default=0
        The seed of the row sample and of the first fit. Further fits use consecutive seeds.
    progress : bool or "auto", default="auto"
        Whether to show a progress bar on stderr. ``"auto"`` shows it for long interactive runs.
    **params
        Fixed parameters of the method.

    Returns
    -------
    Stability
        The ``table`` of agreements, the ``stable_range``, and an embedding for each value.

    Raises
    ------
    InputError
        If the data or a parameter is invalid, or the fits fail at every value.

    Examples
    --------
    >>> X = drkit.datasets.demo().X[::4]
    >>> sweep = {"gamma": [0.001, 0.003, 1.0]}
    >>> drkit.stability(X, "kernel_pca", sweep=sweep, standardize=True).stable_range
    (0.001, 0.003)
    """
    options = ExecutorOptions(n_jobs, time_limit, progress)
    n_seeds = check_integer(Parameter("n_seeds"), n_seeds, 2)
    if not (isinstance(threshold, Real) and 0 < threshold <= 1):
        raise InputError(f"threshold must be above 0 and at most 1; got {threshold!r}.")
    n_components = resolve_component_request(method, n_components)
    method = adapt_method(X, configure_method(method, params, y))
    method = method.clear_seeds() if candidates.is_transformer(method) else method
    traits = method.get_active_traits()
    kind: Any = "labels" if traits.y == "labels" and target == "auto" else target
    # Nothing is predicted, so ambiguous integers reach the method as numbers, as in `reduce`.
    methods = candidates.list_metric_variants(method, sweep)
    data = read_dataset(
        *(X, y, kind, standardize, missing, random_state, "numeric"),
        methods=methods,
        sample_weight=resolve_obs_column(X, sample_weight, "sample_weight"),
        categorical=categorical,
        normalization=normalization,
    )
    data = adapt_to_methods(data, methods)
    if traits.y == "labels":
        emit_warnings(inspect_inferred_labels(data, resolve_y(X, y), target, method))
    rows = _sample_distinct_rows(data)
    if n_clusters is not None and check_integer(Parameter("n_clusters"), n_clusters, 2) >= len(
        rows
    ):
        raise InputError(
            t"{Parameter('n_clusters')} must be below the {len(rows):,} rows compared."
        )
    parameter, values = _resolve_sweep(sweep, method, data)
    settings = [{parameter: value} if parameter else {} for value in values]
    variants = [candidates.build_candidate(method, n_components, setting) for setting in settings]

    runs = _fit_each_seed(data, variants, n_seeds, options)
    failures = [next((item for item in run if isinstance(item, Failure)), None) for run in runs]
    succeeded = [index for index, failure in enumerate(failures) if not failure]
    if not succeeded and failures[0]:
        raise InputError(t"{method.name} failed at every value: {failures[0].reason}")

    if n_clusters is None and data.target is not None and data.target.classes is not None:
        n_clusters = min(len(data.target.classes), len(rows) - 1)
    n_clusters = n_clusters or select_cluster_count(runs[succeeded[len(succeeded) // 2]][0][rows])
    k = min(_NEIGHBOR_COUNT, max(1, len(rows) // 5))
    signatures = {
        index: [EmbeddingSignature.from_embedding(e[rows], k, n_clusters) for e in runs[index]]
        for index in succeeded
    }
    neighbors = _compute_agreement(signatures, len(values), EmbeddingSignature.compare_neighbors)
    clusters = _compute_agreement(signatures, len(values), EmbeddingSignature.compare_clusters, 1)
    stable = _find_stable_run(neighbors, threshold)

    dtype = object if len(set(map(type, values))) > 1 else None
    index = pd.Index(values, dtype=dtype, name=parameter, tupleize_cols=False)
    status_columns = trials.build_status_columns(failures)
    columns = {
        "seed_neighbors": np.diagonal(neighbors),
        "seed_clusters": np.diagonal(clusters),
        "step_neighbors": np.append(np.nan, np.diagonal(neighbors, 1)),
        "step_clusters": np.append(np.nan, np.diagonal(clusters, 1)),
        "stable": [i in stable for i in range(len(values))],
    }
    return Stability(
        table=pd.DataFrame(columns | status_columns, index),
        agreement=pd.DataFrame(neighbors, index, index),
        method=candidates.get_method_name(method),
        parameter=parameter,
        stable_range=(values[stable[0]], values[stable[-1]]) if stable else None,
        threshold=float(threshold),
        n_seeds=n_seeds,
        n_clusters=n_clusters,
        scores={values[i]: runs[i][0] for i in succeeded},
        supervised=data.target is not None and traits.y != "none",
        _reasons=status_columns["reason"],
    )


def _fit_each_seed(
    data: Dataset, variants: Sequence[candidates.Candidate], n_seeds: int, options: ExecutorOptions
) -> list[tuple[Any, ...]]:
    """Return, for each variant, the embedding or the failure of each seed."""
    fold = Fold(np.arange(data.n_rows), np.arange(0))
    jobs = [trials.Trial(v, fold, seed=data.seed + i) for v in variants for i in range(n_seeds)]
    with open_executor(data, options) as executor:
        jobs = trials.attach_shared_graphs(executor, jobs)
        outputs = executor.run_jobs(
            trials.embed_training_rows, jobs, "stability", lambda trial: id(trial.candidate)
        )
    return list(itertools.batched(outputs, n_seeds, strict=True))


def _sample_distinct_rows(data: Dataset) -> Array:
    """Sample row indices without duplicates, which would agree in any two embeddings."""
    distinct = np.unique(find_duplicate_rows(data.features.X))
    if len(distinct) < 4:
        raise InputError(f"stability needs at least 4 distinct rows; X has {len(distinct)}.")
    return np.sort(np.random.default_rng(data.seed).permutation(distinct)[:_MAX_COMPARED_ROWS])


def _resolve_sweep(sweep: Any, method: Method, data: Dataset) -> tuple[str | None, list[Any]]:
    """Return the parameter and its values, or None and one placeholder to vary the seed only."""
    if sweep is None:
        for name, values in candidates.get_search_space(method, *data.features.X.shape).items():
            if len(numbers := sorted(v for v in values if type(v) in (int, float))) > 1:
                return name, numbers
    elif not isinstance(sweep, Mapping) or len(sweep) > 1:
        raise InputError(t"{Parameter('sweep')} must map one parameter to values; got {sweep!r}.")
    elif sweep:
        [(name, values)] = sweep.items()
        return name, candidates.read_grid_values(name, values)
    return None, ["as given"]


def _compute_agreement(
    signatures: Mapping[int, Sequence[EmbeddingSignature]],
    value_count: int,
    compare_pair: Callable[[EmbeddingSignature, EmbeddingSignature], float],
    max_offset: float = np.inf,
) -> Array:
    """Average over pairs of different seeds, for values up to ``max_offset`` indices apart."""
    agreement = np.full((value_count, value_count), np.nan)
    for i, j in itertools.combinations_with_replacement(signatures, 2):
        if j - i <= max_offset:
            seed_pairs = itertools.combinations(range(len(signatures[i])), 2)
            values = [compare_pair(signatures[i][a], signatures[j][b]) for a, b in seed_pairs]
            agreement[i, j] = agreement[j, i] = np.mean(values)
    return agreement


def _find_stable_run(agreement: Array, threshold: float) -> range:
    """Find the longest run in which all pairs agree. Adjacent pairs alone would miss a drift."""
    minima = {
        range(start, stop): agreement[start:stop, start:stop].min()
        for start, stop in itertools.combinations(range(len(agreement) + 1), 2)
    }
    stable_runs = [run for run, minimum in minima.items() if minimum >= threshold]
    return max(stable_runs, key=lambda run: (len(run), minima[run]), default=range(0))

"""An offline HTML page that shows and explains one embedding, or those of a comparison."""

from typing import Any

from drkit.core.inputs.validation import check_choice
from drkit.core.model.info import Info
from drkit.errors import InputError
from drkit.evaluate.compare_result import Comparison
from drkit.plot.figure import check_type
from drkit.plot.report.document import Report
from drkit.plot.report.subject import Subject
from drkit.utils.files import FilePath

__all__ = ["Report", "build_report", "write_report"]


def build_report(
    X: Any,
    scores: Any = None,
    info: Info | None = None,
    *,
    y: Any = None,
    metadata: Any = None,
    feature_values: bool = True,
    source: str | None = None,
) -> Report:
    """Build the interactive page of one embedding, or of a comparison.

    Parameters
    ----------
    X : Comparison, or array-like, frame, AnnData or Table of shape (n_samples, n_features)
        The result of `drkit.compare`, or the data of ``scores``.
    scores : array-like of shape (n_samples, n_components), optional
        The embedding of X. Required unless X is a comparison.
    info : Info, optional
        The fit that gave ``scores``. Required unless X is a comparison.
    y : array-like of shape (n_samples,), optional
        Labels or numeric targets; by default, those of a Table or of the fit. For an AnnData, a
        string names a column of ``obs``. A comparison has its own.
    metadata : DataFrame or mapping of str to array-like of shape (n_samples,), optional
        More columns to color by and to export, such as clusters or another model's predictions.
    feature_values : bool, default True
        Whether the page holds the features and the other columns of X. Without them, it cannot
        explain a selection.
    source : str, optional
        The name of the input on the page. By default, the file name of a Table.

    Returns
    -------
    Report
        The page. A notebook shows it inline, and ``save`` writes it as one file.

    Raises
    ------
    InputError
        If an argument is missing, or does not have a value for each row of X.

    Examples
    --------
    >>> cells = drkit.datasets.demo()
    >>> scores, info = drkit.reduce(cells, "pca", standardize=True)
    >>> drkit.plot.build_report(cells, scores, info, source="demo")
    Report('pca of demo', 1,200 rows)
    """
    check_choice("feature_values", feature_values, (True, False))
    if isinstance(X, Comparison):
        if not (scores is None and info is None and y is None):
            raise InputError("A comparison has its own scores, info and y; omit them.")
        subject = Subject.from_comparison(X)
    else:
        check_type(info, Info, "Pass a comparison, or X with the scores and info of drkit.reduce")
        assert info is not None
        subject = Subject.from_fit(X, scores, info, y)
    return Report.from_subject(subject, metadata, feature_values, source)


def write_report(comparison: Comparison, path: FilePath, **options: Any) -> None:
    """Write the page of a comparison: ``build_report(comparison, **options).save(path)``.

    Parameters
    ----------
    comparison : Comparison
        The result of `drkit.compare`.
    path : str or path-like
        The output file.
    **options
        The keywords of `build_report`.

    Raises
    ------
    InputError
        If ``comparison`` has another type.
    DrkitError
        If the file cannot be written.
    """
    check_type(comparison, Comparison, "write_report takes the result of drkit.compare")
    build_report(comparison, **options).save(path)

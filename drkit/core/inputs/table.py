"""A feature matrix with the labels, IDs and other columns of its rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from drkit.core.contract.notes import Note
from drkit.core.inputs.schema import TableSchema
from drkit.errors import format_list
from drkit.numerics import Array, Matrix


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """A feature matrix for `reduce`, with the columns that describe each row.

    `read_table` returns one. A function that takes ``X`` and ``y`` uses the labels of a Table
    when ``y`` is None.

    Attributes
    ----------
    X : ndarray or csr_array of shape (n_samples, n_features)
        The features, with NaN for missing values.
    feature_names : tuple of str or None
        The name of each column of ``X``; None if the file has no header.
    y : ndarray of shape (n_samples,) or None
        The labels.
    label_name : str or None
        The name of the label column.
    ids : ndarray of shape (n_samples,) or None
        The row identifiers.
    id_name : str or None
        The name of the ID column.
    set_aside : mapping of str to ndarray of shape (n_samples,)
        The columns outside ``X``, as text: dates, row counters, categories and other text.
    notes : tuple of Note
        What the reader inferred or changed.
    feature_columns : tuple of str or None
        The value of ``read_table(features=...)`` that selects the same columns, also in a file
        without a header.
    missing_codes : tuple of float
        The numbers that the reader inferred to denote a missing value.
    schema : TableSchema or None
        How the file was read. A model that is fitted on this table stores it.
    categories : mapping of str to ndarray of shape (n_samples,)
        The categorical features: the level of each row as a string, or None if it is missing.
        ``X`` has no columns if these are the only features.
    source : str or None
        The name of the file that was read, without its directory.
    """

    X: Matrix
    feature_names: tuple[str, ...] | None = None
    y: Array | None = None
    label_name: str | None = None
    ids: Array | None = None
    id_name: str | None = None
    set_aside: Mapping[str, Array] = field(default_factory=dict)
    notes: tuple[Note, ...] = ()
    feature_columns: tuple[str, ...] | None = None
    missing_codes: tuple[float, ...] = ()
    schema: TableSchema | None = None
    categories: Mapping[str, Array] = field(default_factory=dict)
    source: str | None = None

    def take(self, rows: slice | Array, notes: tuple[Note, ...] = ()) -> Table:
        """Select rows, with their labels, IDs, categories and set-aside columns.

        Parameters
        ----------
        rows : slice, or ndarray of int or bool
            A slice, row indices or a mask.
        notes : tuple of Note, optional
            The notes of the new table. It does not inherit those of this table.

        Returns
        -------
        Table
        """
        return replace(
            self,
            X=self.X[rows],
            y=None if self.y is None else self.y[rows],
            ids=None if self.ids is None else self.ids[rows],
            set_aside={name: values[rows] for name, values in self.set_aside.items()},
            categories={name: levels[rows] for name, levels in self.categories.items()},
            notes=notes,
        )

    def __repr__(self) -> str:
        n_rows, n_features = self.X.shape
        parts = [f"Table of {n_rows:,} samples x {n_features:,} features"]
        if self.categories:
            parts.append(f"categories in {format_list(self.categories)}")
        if self.y is not None:
            parts.append(f"labels in {self.label_name!r}")
        if self.ids is not None:
            parts.append(f"IDs in {self.id_name!r}")
        return "\n".join([", ".join(parts), *(f"  note: {note}" for note in self.notes)])

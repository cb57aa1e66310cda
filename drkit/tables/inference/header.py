"""Find the record at which a table starts, and whether that record is a header."""

from collections.abc import Iterable, Sequence
from statistics import median_high, mode

import numpy as np

from drkit.errors import InputError, Parameter, format_list
from drkit.numerics import Array
from drkit.tables.columns import is_id_name, normalize_name
from drkit.tables.numbers import is_number
from drkit.tables.options import ReadOptions, to_list

# The leading rows and columns that are examined. They bound the time of Python loops over cells.
MAX_SAMPLED_ROWS = 200
MAX_SAMPLED_COLUMNS = 100
# Random data is monotonic across 8 columns with probability 2 / 8!, or 5e-5.
_MIN_MONOTONIC_COLUMNS = 8
# A row that alone is monotonic across this many columns is an axis, whatever its spacing.
_MIN_AXIS_COLUMNS = 30
# A spectrum may have several axes, such as wavelength and wavenumber.
_MAX_AXIS_ROWS = 3
# The largest step of an evenly spaced axis, relative to its smallest. It allows for rounding.
_MAX_STEP_RATIO = 1.5
# With fewer rows below it, a row such as 1, 2, 3 may be a sample.
_MIN_ROWS_BELOW_SMALL_INTEGERS = 5


def find_header(records: Sequence[Sequence[str]], options: ReadOptions) -> tuple[int, bool]:
    """Return the index of the table's first record, and whether it is a header.

    ``records`` must contain no blank record.
    """
    sample = [record[:MAX_SAMPLED_COLUMNS] for record in records[:MAX_SAMPLED_ROWS]]
    lengths = np.array([len(record) for record in sample])
    cells = [[cell.strip() for cell in row] + [""] * (lengths.max() - len(row)) for row in sample]
    is_filled = np.array([[bool(cell) for cell in row] for row in cells])
    is_numeric = np.array([[is_number(cell) for cell in row] for row in cells])
    is_missing = [[cell.lower() in options.missing_tokens for cell in row] for row in cells]
    is_text = ~is_numeric & ~np.array(is_missing)

    # The lower half of the sample is the reference for what a data row contains.
    lower_half = slice(len(cells) // 2, None)
    numeric_columns = is_numeric[lower_half].sum(axis=0) > is_text[lower_half].sum(axis=0)
    filled_counts = is_filled.sum(axis=1)
    starts_with_text = is_text[np.arange(len(cells)), is_filled.argmax(axis=1)]
    is_mostly_empty = 2 * filled_counts <= median_high(filled_counts[lower_half])
    is_mostly_empty &= is_filled[:, 0] | (filled_counts < is_filled.shape[1] - 1)  # As in ",mass".
    is_title = starts_with_text & (is_mostly_empty | (lengths < mode(lengths[lower_half]) - 1))
    text_counts = is_text[:, numeric_columns].sum(axis=1)
    is_data = (is_numeric[:, numeric_columns].sum(axis=1) > text_counts) & ~is_title
    if len(cells) > 3 and _are_subcolumn_names(cells[1], is_text[1], numeric_columns):
        is_data[0] = False  # Numbers, such as years, that name groups of columns.
    start = int(is_title.argmin())
    if not is_data.any():
        has_header = _is_text_header(cells[start:]) if options.header is None else options.header
        return start, bool(has_header)

    candidates = np.flatnonzero(((text_counts > 0) & ~is_title)[: is_data.argmax()]).tolist()
    if candidates:
        # The fullest row is the header. Ties go to the first non-comment, or the last comment.
        def rank_candidate(i: int) -> tuple[int, int]:
            return filled_counts[i], i if cells[i][0].startswith("#") else MAX_SAMPLED_ROWS

        return max(candidates, key=rank_candidate), options.header is not False
    has_header = bool(options.header)
    if options.header is None:
        # R writes one cell fewer in the header, because the column of row names has no name.
        is_short = len(records) > start + 1 and len(records[start]) == len(records[start + 1]) - 1
        has_header = bool(is_short and is_text[start + 1, 0] and is_numeric[start, 0])
        has_header = has_header or _is_numeric_header(
            cells[start:], is_text[start:], is_numeric[start:], options
        )
    # Without a header, a full-length row with a name and few values is a sample and not a title.
    is_sample = (lengths == lengths[start]) & (text_counts == 0) & is_numeric.any(axis=1)
    while not has_header and start and is_sample[start - 1]:
        start -= 1
    return start, has_header


def _is_text_header(cells: list[list[str]]) -> bool:
    """Return whether the first row of a table of text holds names.

    The values of a sample recur in the columns that have repeats. Only a few names do, as when a
    column called "agree" has that answer.
    """
    columns = [column for column in zip(*cells, strict=True) if column[0]]
    recurs = [column[0] in column[1:] for column in columns if len(set(column)) < len(column)]
    return not recurs or 2 * sum(recurs) < len(recurs)


def _are_subcolumn_names(cells: list[str], is_text: Array, numeric_columns: Array) -> bool:
    names = [cells[j] for j in np.flatnonzero(numeric_columns)]
    return bool(is_text[numeric_columns].all() and 1 < len(set(names)) <= len(names) / 2)


def _is_numeric_header(
    cells: list[list[str]], is_text: Array, is_numeric: Array, options: ReadOptions
) -> bool:
    """Return whether a numeric first row holds names, such as years, wavelengths or 0, 1, 2."""
    header, body = cells[0], cells[1:]
    if not body:
        return False
    requested = {normalize_name(str(name)) for name in to_list(options.label) + to_list(options.id)}
    for j in np.flatnonzero(is_text[0]):
        is_known_name = is_id_name(header[j]) or normalize_name(header[j]) in requested
        if is_known_name and all(row[j] != header[j] for row in body):
            return True
    counter = [str(i) for i in range(len(cells))]
    has_counter = [row[0] for row in body] in (counter[1:], counter[:-1])
    if not header[0] and (is_text[1:, 0].all() or has_counter):
        return True  # The empty corner cell above row names.

    if (columns := np.flatnonzero(is_numeric[0])).size < 3:
        return False
    values = parse_floats(cells, columns)
    is_monotonic, steps = find_monotonic_rows(values), _compute_steps(values)
    if not is_monotonic[0]:
        return False
    if len(columns) >= _MIN_MONOTONIC_COLUMNS:
        axis_row_count = int(is_monotonic.argmin())
        if 0 < axis_row_count <= _MAX_AXIS_ROWS and not is_monotonic[axis_row_count:].any():
            if is_axis(values[0], values[axis_row_count:]) or len(columns) >= _MIN_AXIS_COLUMNS:
                return True
            if axis_row_count == 1:
                raise _build_ambiguity_error(header)
    # Otherwise require evenly spaced integers that the data rows do not resemble.
    is_integer, is_uniform = values == np.round(values), np.ptp(steps, axis=1) == 0
    has_fractions = (~is_integer[1:] & ~np.isnan(values[1:])).any(axis=0).all()
    is_distinctive = (has_fractions or values[0].min() >= 100) and is_uniform[1:].mean() < 0.1
    if not (is_uniform[0] and is_integer[0].all() and is_distinctive):
        return False
    if 0 < values[0].min() < 100 and len(body) < _MIN_ROWS_BELOW_SMALL_INTEGERS:
        raise _build_ambiguity_error(header)
    return True


def _build_ambiguity_error(cells: list[str]) -> InputError:
    return InputError(
        t"The first row, {format_list(cells)}, may be column names or a sample. "
        t"Pass {Parameter('header', True)} or {Parameter('header', False)}."
    )


def is_axis(row: Array, body: Array) -> bool:
    """Return whether ``row`` is monotonic, and evenly spaced or far from the rows of ``body``."""
    if len(row) < _MIN_MONOTONIC_COLUMNS or not find_monotonic_rows(row[None])[0]:
        return False
    steps = abs(_compute_steps(row[None]))
    low, high = np.fmin.reduce(body, axis=None), np.fmax.reduce(body, axis=None)
    is_far = np.mean(np.maximum(low - row, row - high) > high - low) > 0.5
    return bool(is_far or steps.max() <= _MAX_STEP_RATIO * steps.min())


def _compute_steps(values: Array) -> Array:
    with np.errstate(invalid="ignore", over="ignore"):
        return np.diff(values, axis=1)


def find_monotonic_rows(values: Array) -> Array:
    """Find the rows that only rise or only fall. Rounding may tie some values of a long axis."""
    signs = np.sign(_compute_steps(values))
    max_tie_count = signs.shape[1] // 2 if values.shape[1] >= _MIN_AXIS_COLUMNS else 0
    has_few_ties = np.sum(signs == 0, axis=1) <= max_tie_count
    return np.logical_and((signs >= 0).all(axis=1) | (signs <= 0).all(axis=1), has_few_ties)


def parse_floats(rows: Sequence[Sequence[str]], columns: Iterable[int]) -> Array:
    """Parse plain numbers with either decimal mark, with NaN for other and absent cells."""
    indices = list(columns)
    cells = [[row[j] if j < len(row) else "" for j in indices] for row in rows]
    return np.array([[_parse_float(cell) for cell in row] for row in cells])


def _parse_float(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return np.nan

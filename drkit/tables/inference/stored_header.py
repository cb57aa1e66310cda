"""Find the header that a schema describes in a later file, instead of inferring one."""

from collections.abc import Sequence

from drkit.core.inputs.schema import TableSchema
from drkit.tables.columns import to_match_key
from drkit.tables.inference.header import MAX_SAMPLED_COLUMNS, MAX_SAMPLED_ROWS
from drkit.tables.numbers import MISSING_TOKENS, is_number

type _Rows = Sequence[Sequence[str]]


def find_stored_header(records: _Rows, schema: TableSchema) -> range | None:
    """Return the indices of the header records, or None if ``records`` do not fit ``schema``.

    The data starts at the ``stop`` of the range, which is empty for a table without a header.
    """
    records = records[:MAX_SAMPLED_ROWS]
    if schema.header_rows:
        return _match_header_rows(records, schema.header_rows)
    if schema.header_rows is None or schema.transpose or not schema.columns:
        return None
    features = [j for j, role in enumerate(schema.columns.values()) if role == "feature"]
    tokens = MISSING_TOKENS | {str(code).lower() for code in schema.missing_codes}
    for index, record in enumerate(records):
        if len(record) <= max(features, default=0):
            if any(is_number(cell.strip()) for cell in record[1:]):
                return None
            continue  # A title.
        cells = [record[j].strip() for j in features[:MAX_SAMPLED_COLUMNS]]
        # A row with both numbers and words is a sample, at whose word the parser stops.
        is_sample = any(map(is_number, cells)) or tokens.issuperset(map(str.lower, cells))
        return range(index, index) if is_sample else None
    return None


def fits_schema(records: _Rows, schema: TableSchema) -> bool:
    """Return whether the leading ``records`` were split with the separator of the file."""
    if schema.transpose and schema.name_column:  # The other names are those of new samples.
        return any(len(record) > 1 and schema.name_column in record for record in records)
    if (rows := find_stored_header(records, schema)) is None:
        return not schema.columns  # An incomplete schema has nothing to contradict.
    if rows:
        return True
    cells = [cell.strip() for cell in records[rows.stop]]
    return len(cells) == len(schema.columns) and not any("\t" in c or ";" in c for c in cells)


def _match_header_rows(records: _Rows, stored_rows: _Rows) -> range | None:
    """Match by sets of cells, since columns may have been added, removed or reordered."""
    stored_keys = [_collect_keys(row) for row in stored_rows]
    names = stored_keys[0]
    for start, record in enumerate(records):
        keys = _collect_keys(record)
        shared_count = len(keys & names)
        # A sample may equal some numeric names by chance, but hardly all of them.
        if any(not is_number(key) for key in keys & names):
            is_match = 2 * shared_count > min(len(keys), len(names)) and (
                shared_count > 1 or len(names) == 1
            )
        else:
            is_match = bool(keys) and shared_count == sum(map(is_number, names)) > 0
        if is_match:
            added = keys - names
            known = [j for j, cell in enumerate(record) if to_match_key(cell) not in added]
            stop = start + 1
            for row, expected in zip(records[stop:], stored_keys[1:], strict=False):
                if not _collect_keys([row[j] for j in known if j < len(row)]) <= expected:
                    break
                stop += 1
            return range(start, stop)
        if 2 * sum(map(is_number, keys)) > len(keys):
            break  # The data has begun.
    return None


def _collect_keys(cells: Sequence[str]) -> set[str]:
    return {*map(to_match_key, cells)} - {""}

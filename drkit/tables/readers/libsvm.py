"""The sparse text format of LIBSVM and SVMlight: a label and ``index:value`` pairs on each line."""

import re
from dataclasses import replace
from pathlib import Path

from drkit.tables.isolated import read_in_subprocess
from drkit.tables.options import ReadOptions, to_list
from drkit.tables.readers.matrix import open_matrix, require_table_memory
from drkit.tables.row_block import TableSource, to_text

_NUMBER = rb"[-+]?+[0-9.]++(?:[eE][-+]?[0-9]++)?+"
_match_line = re.compile(
    rb"(?:%b(?:,%b)*+)?+(?:\s++qid:[0-9]++)?+(?:\s++(?:0|[1-9][0-9]*+):(?:%b|(?i:nan)))*+\s*+"
    % (_NUMBER, _NUMBER, _NUMBER)
).fullmatch


def is_libsvm(head: bytes) -> bool:
    """Return whether the first line with a pair, and all lines before it, are in this format."""
    for line in head.splitlines()[:1000]:
        # The head may end inside a pair, so only the first pairs of a long line are checked.
        content = line.partition(b"#")[0]
        content = content if len(content) < 1000 else content[:1000].rpartition(b" ")[0] or b"?"
        if not _match_line(content):
            return False
        if b":" in content:
            return True
    return False


def open_libsvm(path: Path, options: ReadOptions) -> TableSource:
    """Open a file. Each feature is named by its index, so files of different widths agree."""
    X, y = read_in_subprocess("sparse_text:load_libsvm", path)
    # A file does not declare its width, and lacks the features that are zero in all its rows.
    required = options.schema.feature_columns if options.schema else to_list(options.features)
    indices = [int(name) for name in required if isinstance(name, str) and name.isdecimal()]
    start = 0 if 0 in indices or (X.nnz and X.indices.min() == 0) else 1
    stop = max(X.shape[1], 1 + max(indices, default=0))
    require_table_memory(X.shape[0], stop)
    X.resize(X.shape[0], stop)
    source = open_matrix(X[:, start:], list(map(str, range(start, stop))), {"label": to_text(y)})
    return replace(source, declared_kinds={"label": "label"})

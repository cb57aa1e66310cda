"""Decompress and decode a text file, in chunks that end at row boundaries."""

import codecs
import io
from collections.abc import Iterator
from pathlib import Path

import chardet
import numpy as np
import pyarrow as pa

from drkit.errors import InputError, Parameter
from drkit.tables.options import ReadOptions

#: UTF-8 text that ends at a row boundary, and whether it is the last chunk of the file.
type Chunk = tuple[bytes, bool]

# Heuristic: a larger head gives better evidence for the layout, but is split by the slow parser.
_HEAD_BYTES = 2**18
# Lines that are read beyond _HEAD_BYTES, so that the head of a wide table holds some data rows.
_HEAD_EXTRA_LINES = 8
# Arrow converts column by column, which is twice as fast when the chunk fits in the cache.
_CHUNK_BYTES = 2**21
# Heuristic: amortizes the fixed cost that Arrow has for each column of each chunk.
_MIN_CHUNK_LINES = 250
# Heuristic: a larger sample finds non-ASCII text later in the file, and slows the detection.
_ENCODING_SAMPLE_BYTES = 2**20
# Limits on the memory and time that a corrupt or highly compressed file can take.
_MAX_LINE_BYTES, _MAX_LINES_PER_CELL = 2**25, 10_000
_UNICODE_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_LEGACY_ENCODINGS = ("cp1252", "cp1251", "gb18030", "big5hkscs", "cp932", "cp949")
# A shorter sample is repeated to this length. On 83 tables, most of them with a few non-ASCII
# names, chardet was right for 65 as they were, 75 without ASCII lines, and 79 with the repetition.
_MIN_ENCODING_SAMPLE_BYTES = 1000
BINARY_MESSAGE = (
    t"The file is not a table: it holds binary data, or needs {Parameter('encoding', ...)}."
)


def resolve_encoding(path: Path, options: ReadOptions) -> str:
    """Return the requested encoding, or detect it among Unicode and the legacy encodings.

    A legacy encoding in the schema is the only legacy candidate.
    """
    if options.encoding:
        return _normalize_encoding(options.encoding)
    stored = _normalize_encoding((options.schema and options.schema.encoding) or "utf-8")
    legacy_encodings = _LEGACY_ENCODINGS if stored.startswith("utf") else (stored,)
    encoding = chardet.detect(
        _read_encoding_sample(path),
        max_bytes=_ENCODING_SAMPLE_BYTES,
        include_encodings=["ascii", *_UNICODE_ENCODINGS, *legacy_encodings],
        no_match_encoding=legacy_encodings[0],
        compat_names=False,
    )["encoding"]
    if encoding is None:
        raise InputError(BINARY_MESSAGE)
    return "utf-8" if encoding in ("ascii", "utf-8-sig") else encoding


def _read_encoding_sample(path: Path) -> bytes:
    """Return the leading lines that are not plain ASCII, which every candidate decodes alike."""
    with pa.input_stream(path) as stream:
        content = stream.read(_ENCODING_SAMPLE_BYTES)
    if content.removeprefix(codecs.BOM_UTF8).isascii() and b"\0" not in content:
        return b""
    if len(content) == _ENCODING_SAMPLE_BYTES and (end := content.rfind(b"\n")) > 0:
        padding = -end % 4 if b"\0" in content else 0  # For the code units of UTF-16 and UTF-32.
        content = content[: end + padding]  # End at a character boundary.
    lines = content.splitlines(keepends=True)
    sample = b"".join(line for line in lines if not line.isascii() or b"\0" in line)
    return sample * (1 + _MIN_ENCODING_SAMPLE_BYTES // max(1, len(sample)))


def _normalize_encoding(encoding: str) -> str:
    try:
        return codecs.lookup(encoding).name
    except LookupError:
        parameter = Parameter("encoding", encoding)
        raise InputError(t"{parameter} is unknown; try 'utf-8' or 'gbk'.") from None


def read_chunks(path: Path, encoding: str) -> Iterator[Chunk]:
    """Decompress and transcode the file, and yield its head and then larger chunks."""
    with pa.input_stream(path) as raw_stream:
        stream = io.BufferedReader(pa.transcoding_input_stream(raw_stream, encoding, "utf-8"))
        byte_count, extra_line_count, is_last = _HEAD_BYTES, _HEAD_EXTRA_LINES, False
        while not is_last:
            parts = [stream.read(byte_count)]
            parts += [_read_line(stream) for _ in range(extra_line_count)]
            # An odd number of quotes means that the chunk would end inside a cell.
            quote_count = sum(_count_quotes(part) for part in parts if b'"' in part)
            while quote_count % 2 and len(parts) < _MAX_LINES_PER_CELL:
                if not (line := _read_line(stream)):
                    break
                parts.append(line)
                quote_count += line.count(b'"')
            is_last, chunk = not stream.peek(1), b"".join(parts)
            yield chunk.rstrip(b"\r\n\x1a") if is_last else chunk, is_last  # 1A: DOS end of file.
            min_byte_count = _MIN_CHUNK_LINES * max(map(len, parts[1:]))
            byte_count = min(max(_CHUNK_BYTES, min_byte_count), _MAX_LINE_BYTES)
            extra_line_count = 1


def _count_quotes(content: bytes) -> int:
    """Count several times faster than ``bytes.count``."""
    return int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord('"')))


def _read_line(stream: io.BufferedIOBase) -> bytes:
    if len(line := stream.readline(_MAX_LINE_BYTES)) == _MAX_LINE_BYTES:
        raise InputError(
            f"A line is longer than {_MAX_LINE_BYTES >> 20} MB. If the file is a table, save it "
            "with Windows or Unix line endings, or as Parquet."
        )
    return line

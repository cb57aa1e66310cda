import pytest

from drkit.tables.readers import record_batches, text_chunks


@pytest.fixture
def write_file(tmp_path):
    """Return a function that writes text or bytes to a temporary file, and returns its path."""

    def write_content(content, name="table.csv", encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return write_content


@pytest.fixture
def small_chunks(monkeypatch):
    """Make a file of a few kilobytes take the code path of a large file."""
    monkeypatch.setattr(text_chunks, "_HEAD_BYTES", 300)
    monkeypatch.setattr(text_chunks, "_CHUNK_BYTES", 2000)


@pytest.fixture
def small_batches(monkeypatch):
    """Make a table with typed columns arrive in batches of the minimum row count."""
    monkeypatch.setattr(record_batches, "_STREAMED_BATCH_CELLS", 0)
    monkeypatch.setattr(record_batches, "_BUFFERED_BATCH_CELLS", 0)

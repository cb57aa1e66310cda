"""The model file: a zip of plain .npy arrays and one JSON document. Reading it runs no code."""

import hashlib
import json
import math
import os
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from drkit.core.model.codec import Decoder, Encoder
from drkit.core.model.migration import migrate_fields
from drkit.errors import DrkitError, InputError
from drkit.numerics import Array
from drkit.utils.files import FilePath, atomic_write

FORMAT = "drkit-model"
FORMAT_VERSION = 2
_DOCUMENT_NAME = "model.json"


def write_archive(record: Mapping[str, Any], path: FilePath) -> None:
    """Write the fields of a model atomically."""
    encoder = Encoder()
    model = {name: encoder.encode(value) for name, value in record.items()}
    with atomic_write(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        for index, array in enumerate(encoder.arrays):
            with archive.open(f"{index}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
        document = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "digest": _compute_digest(model, archive),
            "model": model,
        }
        archive.writestr(_DOCUMENT_NAME, json.dumps(document, allow_nan=False))


def read_archive[Model](path: FilePath, build: Callable[..., Model]) -> Model:
    """Read the fields that `write_archive` wrote, and pass them to ``build`` as keywords."""
    try:
        stream = Path(path).expanduser().open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    try:
        with stream, zipfile.ZipFile(stream) as archive:
            return build(**_read_record(archive, os.fstat(stream.fileno()).st_size, path))
    except DrkitError:
        raise
    except MemoryError as error:
        raise InputError(f"Cannot read {path}: it does not fit in memory.") from error
    except Exception as error:
        raise InputError(f"{path} is damaged, or is not a drkit model file ({error}).") from error


def _read_record(archive: zipfile.ZipFile, n_bytes: int, path: FilePath) -> dict[str, Any]:
    # Members are stored uncompressed, so that a small file cannot expand into a huge one.
    if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
        raise ValueError("it was compressed after it was saved")
    if sum(max(m.file_size, m.compress_size) for m in archive.infolist()) > n_bytes:
        raise ValueError("it is smaller than the sum of its members")
    document = json.loads(archive.read(_DOCUMENT_NAME))
    if document["format"] != FORMAT:
        raise ValueError(f"its format is {document['format']!r}")
    if document["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{path} was saved by a newer drkit, in format {document['format_version']}; this one "
            f"reads up to format {FORMAT_VERSION}. Upgrade drkit to open it."
        )

    def read_array(index: int) -> Array:
        member = archive.getinfo(f"{index}.npy")
        with archive.open(member) as stream:
            return _read_array(stream, member.file_size)

    decoder = Decoder(read_array)
    stored = {name: decoder.decode(node) for name, node in document["model"].items()}
    if document["digest"] != _compute_digest(document["model"], archive):
        raise ValueError("it was changed after it was saved")
    return migrate_fields(stored, document["format_version"], FORMAT_VERSION)


def _compute_digest(model: dict[str, Any], archive: zipfile.ZipFile) -> str:
    """Hash the model and its arrays' checksums, to detect an edit or a swapped member."""
    checksums = {m.filename: m.CRC for m in archive.infolist() if m.filename != _DOCUMENT_NAME}
    return hashlib.sha256(json.dumps([model, checksums], sort_keys=True).encode()).hexdigest()


def _read_array(stream: IO[bytes], n_bytes: int) -> Array:
    np.lib.format.read_magic(stream)
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    # Reading exactly to the member's end also makes zipfile verify its checksum.
    if math.prod(shape) * dtype.itemsize != n_bytes - stream.tell():
        raise ValueError("an array's size does not match its header")
    stream.seek(0)
    return np.lib.format.read_array(stream, allow_pickle=False)

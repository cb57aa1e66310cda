"""Run a reader in a child process, with memory and CPU limits that scale with the file size.

One corrupt byte can crash or hang the native readers of formats such as workbooks, Matlab and
HDF5, and a small file can make them allocate all memory. These modules import little, so that the
child starts fast.
"""

import pkgutil
from pathlib import Path
from typing import Any

from drkit import numerics
from drkit.errors import InputError
from drkit.utils.child_process import CHANNEL_ERRORS, Channel, ChildProcess

# The stacks of idle threads and Arrow's arenas would count toward the memory limit.
_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "ARROW_DEFAULT_MEMORY_POOL": "system"}
# The memory limit in bytes: a heuristic base for the libraries, plus a multiple of the file size.
# Deflate compresses by at most 1,032 to 1, and the result may be copied once.
_BASE_MEMORY_BYTES, _MAX_EXPANSION_RATIO = 2**30, 2000
# The CPU limit. Heuristic: generous enough for a slow machine, at the cost of a late timeout.
_BASE_CPU_SECONDS, _MIN_BYTES_PER_SECOND = 30, 50_000
_SHEET_ADVICE = "; in a sheet, look for a non-empty cell far from the table"


def read_in_subprocess(reader: str, path: Path, *arguments: Any) -> Any:
    """Return ``reader(path, *arguments)``, for a reader such as ``"matlab:load_variables"``."""
    with ChildProcess(f"{__name__}:serve_request", _ENVIRONMENT, discard_output=True) as child:
        _limit_resources(child.process.pid, path.stat().st_size)
        try:
            child.channel.send((f"{__name__}.{reader}", path, *arguments))
            result = child.channel.receive()
        except CHANNEL_ERRORS:
            result = ValueError(
                "its reader crashed, or exceeded the memory or time limit for a file of this size"
                + (_SHEET_ADVICE if reader.startswith("workbook:") else "")
            )
    if isinstance(result, Exception):
        raise result
    return result


def serve_request(channel: Channel) -> None:
    """Call the requested reader in the child, and send back its result or its exception."""
    reader, *arguments = channel.receive()
    try:
        result = pkgutil.resolve_name(reader)(*arguments)
    except (InputError, ModuleNotFoundError) as error:
        result = error
    except Exception as error:  # Unpickling a library's exception would import it in the parent.
        error_type = MemoryError if isinstance(error, MemoryError) else Exception
        result = error_type(str(error) or type(error).__name__)
    channel.send(result)


def _limit_resources(process_id: int, file_size: int) -> None:
    """Lower the limits of a process, on the platforms that allow it."""
    import psutil  # The child imports this module too, and does not need psutil.

    if not hasattr(psutil.Process, "rlimit"):
        return
    process = psutil.Process(process_id)
    max_bytes = _BASE_MEMORY_BYTES + _MAX_EXPANSION_RATIO * file_size
    for resource, limit in (
        (psutil.RLIMIT_DATA, min(numerics.get_available_memory(), max_bytes)),
        (psutil.RLIMIT_CPU, _BASE_CPU_SECONDS + file_size // _MIN_BYTES_PER_SECOND),
        (psutil.RLIMIT_CORE, 0),
    ):
        if not 0 <= process.rlimit(resource)[0] <= limit:  # -1 means unlimited.
            process.rlimit(resource, (limit, limit))

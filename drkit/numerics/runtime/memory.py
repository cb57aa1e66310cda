"""Reject a job that cannot fit in memory, before anything is allocated."""

from string.templatelib import Template

from drkit.errors import InputError
from drkit.numerics.runtime.cgroups import read_cgroup_headroom

# Bytes. A heuristic: smaller requests skip the check, which would dominate a small fit.
_MAX_UNCHECKED_BYTES = 2**27


def require_memory(byte_count: float, description: str | Template, advice: str | Template) -> None:
    """Raise `InputError` unless ``byte_count`` bytes of memory are available.

    Parameters
    ----------
    byte_count : float
        The size of the planned allocations. Up to 128 MiB pass without a check.
    description : str or Template
        The subject of the message, such as ``"A 9,000 x 9,000 kernel matrix"``.
    advice : str or Template
        A sentence that names an alternative which needs less memory.
    """
    if byte_count > _MAX_UNCHECKED_BYTES and byte_count > (available := get_available_memory()):
        raise InputError(
            t"{description} needs {byte_count / 1e9:,.1f} GB of memory, "
            t"and {available / 1e9:,.1f} GB are free. {advice}"
        )


def get_available_memory() -> int:
    """Return the number of bytes that this process can still allocate.

    This is the minimum over the system's available memory, the address space limit, and the limits
    of the process's cgroup (v1 or v2) and its ancestors, as containers, Slurm and systemd set them.
    """
    import psutil

    bounds = [psutil.virtual_memory().available, *read_cgroup_headroom()]
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        address_space = process.rlimit(psutil.RLIMIT_AS)[0]
        if address_space != psutil.RLIM_INFINITY:
            bounds.append(address_space - process.memory_info().vms)
    return int(max(0, min(bounds)))

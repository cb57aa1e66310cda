"""The memory limits of Linux control groups: containers, Slurm jobs and systemd units."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

#: By file system type (v1, v2): the limit file, the usage file, and the prefix of the hierarchical
#: entries in memory.stat.
_FILE_NAMES = {
    "cgroup": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
    "cgroup2": ("memory.max", "memory.current", ""),
}


def read_cgroup_headroom(process_directory: Path = Path("/proc/self")) -> list[int]:
    """Read the bytes left under each memory limit of the process's cgroup and its ancestors."""
    headroom = []
    for directory, file_system in _find_cgroup_directories(process_directory):
        limit_file, usage_file, prefix = _FILE_NAMES[file_system]
        with suppress(ValueError):  # The limit is absent, or reads "max".
            limit = int(_read_text(directory / limit_file))
            words = _read_text(directory / "memory.stat").split()
            statistics = dict(zip(words[::2], map(int, words[1::2]), strict=False))
            # In v1 this entry also covers the ancestors above the mount point.
            limit = min(limit, statistics.get("hierarchical_memory_limit", limit))
            # The usage includes the page cache, which the kernel reclaims on demand.
            cached = sum(statistics.get(f"{prefix}{age}_file", 0) for age in ("active", "inactive"))
            headroom.append(limit - max(0, int(_read_text(directory / usage_file) or 0) - cached))
    return headroom


def _find_cgroup_directories(process_directory: Path) -> Iterator[tuple[Path, str]]:
    """Yield the mounted directories from the process's memory cgroup up, with their type."""
    cgroups = {}
    for line in _read_text(process_directory / "cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            cgroups["cgroup" if controllers else "cgroup2"] = PurePosixPath(path)
    for line in _read_text(process_directory / "mountinfo").splitlines():
        mount, _, source = line.partition(" - ")
        file_system, *_, options = source.split(" ") if source else ("", "")
        if file_system in cgroups and (file_system == "cgroup2" or "memory" in options.split(",")):
            # A container may mount a subtree, so the cgroup path is relative to the mount's root.
            root, mount_point = map(_unescape_path, mount.split(" ")[3:5])
            for cgroup in (cgroups[file_system], *cgroups[file_system].parents):
                if cgroup.is_relative_to(root):
                    yield Path(mount_point, cgroup.relative_to(root)), file_system


def _unescape_path(path: str) -> str:
    """Decode the octal escapes of mountinfo, such as that of a space."""
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), path)


def _read_text(path: Path) -> str:
    """Read a file, or return an empty string if it is absent or unreadable."""
    with suppress(OSError):
        return path.read_text(errors="surrogateescape")
    return ""

import pytest

from drkit.numerics.runtime.cgroups import read_cgroup_headroom

V1_UNLIMITED = 2**63 - 4096


@pytest.fixture
def read_headroom(tmp_path):
    """A function that builds a fake /proc/self and cgroup mount, and reads the headroom."""

    def read_headroom(membership, source, files, root="/"):
        mount_point = tmp_path / "cgroup fs"
        for name, content in files.items():
            (mount_point / name).parent.mkdir(parents=True, exist_ok=True)
            (mount_point / name).write_text(f"{content}\n")
        escaped = str(mount_point).replace("\\", r"\134").replace(" ", r"\040")
        (tmp_path / "cgroup").write_text(membership + "\n")
        (tmp_path / "mountinfo").write_text(
            f"20 1 8:1 / {escaped} rw shared:1 - ext4 /dev/sda1 rw\n"
            f"30 20 0:33 / {escaped} rw - cgroup cgroup rw,cpu\n"
            f"31 20 0:34 {root} {escaped} rw,nosuid shared:4 - {source}\n"
        )
        return read_cgroup_headroom(tmp_path)

    return read_headroom


def test_v2_container_counts_the_page_cache_as_available(read_headroom):
    statistics = "anon 200\nfile 650\nshmem 50\nactive_file 100\ninactive_file 500"
    files = {"memory.max": 1000, "memory.current": 850, "memory.stat": statistics}
    assert read_headroom("0::/", "cgroup2 cgroup2 rw", files) == [750]


def test_v2_reads_every_ancestor_and_no_sibling(read_headroom):
    files = {
        "slurm/job_1/step_0/memory.max": "max",
        "slurm/job_1/memory.max": 1000,
        "slurm/job_1/memory.current": 100,
        "slurm/job_2/memory.max": 5,
        "slurm/memory.max": 4000,
        "slurm/memory.current": 3700,
    }
    assert read_headroom("0::/slurm/job_1/step_0", "cgroup2 cgroup2 rw", files) == [900, 300]


def test_v1_reads_the_memory_controller_of_a_hybrid_hierarchy(read_headroom):
    files = {
        "slurm/job_1/step_0/memory.limit_in_bytes": V1_UNLIMITED,
        "slurm/job_1/memory.limit_in_bytes": 1000,
        "slurm/job_1/memory.usage_in_bytes": 700,
        "slurm/job_1/memory.stat": "inactive_file 1\ntotal_inactive_file 300",
        "other/memory.limit_in_bytes": 5,
    }
    membership = "5:cpu:/other\n4:blkio,memory:/slurm/job_1/step_0\n1:name=systemd:/other\n0::/"
    assert read_headroom(membership, "cgroup cgroup rw,blkio,memory", files) == [V1_UNLIMITED, 600]


def test_v1_container_mounts_a_subtree_under_a_hidden_limit(read_headroom):
    files = {
        "memory.limit_in_bytes": V1_UNLIMITED,
        "memory.usage_in_bytes": 100,
        "memory.stat": "hierarchical_memory_limit 1000",
    }
    assert read_headroom("4:memory:/pod/a:b", "cgroup none rw,memory", files, "/pod/a:b") == [900]


@pytest.mark.parametrize("content", ["max", "", "not a number"])
def test_absent_or_malformed_limit_is_ignored(read_headroom, content):
    assert read_headroom("0::/", "cgroup2 cgroup2 rw", {"memory.max": content}) == []


def test_system_without_procfs_has_no_limit(tmp_path):
    assert read_cgroup_headroom(tmp_path) == []

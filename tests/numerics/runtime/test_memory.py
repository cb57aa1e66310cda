import pytest

from drkit.errors import InputError, Parameter
from drkit.numerics.runtime import memory


@pytest.mark.parametrize(("headroom", "expected"), [([9000, 1000], 1000), ([-5], 0)])
def test_available_memory_is_the_lowest_cgroup_headroom(monkeypatch, headroom, expected):
    monkeypatch.setattr(memory, "read_cgroup_headroom", lambda: headroom)
    assert memory.get_available_memory() == expected


def test_require_memory_reports_both_sizes_and_keeps_parameters(monkeypatch):
    monkeypatch.setattr(memory, "get_available_memory", lambda: 10**9)
    memory.require_memory(10**9, "A matrix", "Use fewer rows.")
    with pytest.raises(InputError, match=r"A matrix needs 2\.5 GB .* 1\.0 GB") as raised:
        memory.require_memory(2.5e9, "A matrix", t"Lower {Parameter('n_components')}.")
    assert raised.value.parameters == ("n_components",)

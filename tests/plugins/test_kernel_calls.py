"""No `jit_kernel` calls another.

A fresh process calls the callee's own machine code, and a process that loads the cache can call a
copy that was optimized again with the caller. Their sums are ordered differently, so one seed would
give two results. A `jit_inline` helper has no machine code of its own.
"""

from importlib import import_module

import pytest
from numba.extending import is_jitted


@pytest.mark.parametrize(
    "module_name",
    [
        "drkit_plugins.distance.solvers.stress_kernels",
        "drkit_plugins.metric_learning.solvers.losses",
        "drkit.numerics.linalg.lbfgs",
    ],
)
def test_kernels_call_only_inlined_helpers(module_name):
    members = vars(import_module(module_name))
    compiled = {name: member for name, member in members.items() if is_jitted(member)}
    called = {name for caller in compiled.values() for name in caller.py_func.__code__.co_names}
    modes = {name: compiled[name].targetoptions.get("inline") for name in called & set(compiled)}
    assert modes == dict.fromkeys(modes, "always")
    assert modes

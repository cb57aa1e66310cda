import os
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from drkit.utils.files import atomic_write

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

PREAMBLE = """
import os, signal, sys, threading
from drkit.utils.files import atomic_write

def write_with_signal(signal_number):
    with atomic_write("out.csv") as stream:
        stream.write(b"new")
        stream.flush()
        signal.raise_signal(signal_number)
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "out.csv").write_text("old")
    return tmp_path / "out.csv"


@pytest.fixture(params=["unnamed file", "named file"])
def temporary_file_kind(request, monkeypatch):
    """Also run as on a system without unnamed files, in this process and in `run_script`."""
    if request.param == "named file":
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)


@pytest.fixture
def unnamed_file_support(tmp_path):
    try:
        os.close(os.open(tmp_path, os.O_TMPFILE | os.O_RDWR))
    except AttributeError, OSError:
        pytest.skip("needs O_TMPFILE")


def run_script(script, path):
    setup = "" if hasattr(os, "O_TMPFILE") else "vars(os).pop('O_TMPFILE', None)\n"
    command = [sys.executable, "-c", PREAMBLE + setup + script]
    return subprocess.run(command, cwd=path.parent, timeout=60).returncode


def write_bytes(path, data):
    with atomic_write(path) as stream:
        stream.write(data)


def assert_only_file(path, expected):
    assert {file.name: file.read_text() for file in path.parent.iterdir()} == {path.name: expected}


def test_write_replaces_content_and_preserves_mode(path, temporary_file_kind):
    path.chmod(0o640)
    write_bytes(path, b"new")
    assert_only_file(path, "new")
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_new_file_has_default_mode(path, temporary_file_kind):
    write_bytes(path.with_name("new.csv"), b"new")
    assert path.with_name("new.csv").stat().st_mode == path.stat().st_mode


def test_exception_preserves_existing_file(path, temporary_file_kind):
    with pytest.raises(TypeError):
        write_bytes(path, "not bytes")
    assert_only_file(path, "old")


def test_write_works_outside_main_thread(path, temporary_file_kind):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(write_bytes, path, b"new").result()
    assert_only_file(path, "new")


def test_write_copies_if_link_is_forbidden(path, monkeypatch):
    def raise_permission_error(*args, **keywords):
        raise PermissionError

    monkeypatch.setattr(os, "link", raise_permission_error)
    write_bytes(path, b"new")
    assert_only_file(path, "new")


def test_unnamed_file_is_linked_without_copy(path, unnamed_file_support):
    with atomic_write(path) as stream:
        inode = os.fstat(stream.fileno()).st_ino
        assert_only_file(path, "old")
    assert path.stat().st_ino == inode


@pytest.mark.parametrize(
    "script",
    [
        "write_with_signal(signal.SIGTERM)",
        "with atomic_write('outer.csv'): write_with_signal(signal.SIGTERM)",
        # Between the link and the rename:
        "import shutil; shutil.copymode = lambda *paths: signal.raise_signal(signal.SIGTERM)\n"
        "with atomic_write('out.csv'): pass",
    ],
    ids=["writing", "nested", "renaming"],
)
def test_sigterm_leaves_only_existing_file(path, temporary_file_kind, script):
    assert run_script(script, path) == -signal.SIGTERM
    assert_only_file(path, "old")


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, getattr(signal, "SIGKILL", None)])
def test_kill_during_write_in_thread_leaves_only_existing_file(
    path, unnamed_file_support, signal_number
):
    script = f"threading.Thread(target=write_with_signal, args=[{signal_number}]).start()"
    assert run_script(script, path) == -signal_number
    assert_only_file(path, "old")


@pytest.mark.parametrize(
    ("handler", "exit_code", "content"),
    [
        ("lambda *_: sys.exit(7)", 7, "old"),
        ("lambda *_: 0", 0, "new"),
        ("signal.SIG_IGN", 0, "new"),
    ],
)
def test_application_handler_is_kept(path, temporary_file_kind, handler, exit_code, content):
    script = f"""
signal.signal(signal.SIGTERM, handler := {handler})
write_with_signal(signal.SIGTERM)
assert signal.getsignal(signal.SIGTERM) == handler
"""
    assert run_script(script, path) == exit_code
    assert_only_file(path, content)


def test_sigterm_in_forked_child_keeps_parent_file(path, temporary_file_kind):
    script = """
with atomic_write("out.csv") as stream:
    if not os.fork():
        signal.raise_signal(signal.SIGTERM)
    os.wait()
    stream.write(b"new")
"""
    assert run_script(script, path) == 0
    assert_only_file(path, "new")

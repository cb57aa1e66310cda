"""The launcher of child interpreters and its message channel."""

import os
import subprocess
import sys

import pytest

from drkit.utils.child_process import CHANNEL_ERRORS, ChildProcess

ENTRY_POINTS = """
import os, sys

def echo_messages(channel):
    while True:
        message = channel.receive()
        print("from print", flush=True)
        os.write(1, b"from the descriptor")
        channel.send((message, sys.stdin.read()))

def send_environment(channel):
    channel.send(dict(os.environ))

def exit_with_code(channel):
    os._exit(7)
"""


@pytest.fixture(autouse=True)
def entry_point_module(tmp_path, monkeypatch):
    """Provide a module that only the caller's ``sys.path`` can find."""
    (tmp_path / "child_entry_points.py").write_text(ENTRY_POINTS)
    monkeypatch.syspath_prepend(tmp_path)


def test_output_of_child_goes_to_stderr_and_leaves_messages_intact(capfd):
    with ChildProcess("child_entry_points:echo_messages") as child:
        for message in ("text", b"\r\n\x1a" * 100_000):
            child.channel.send(message)
            assert child.channel.receive() == (message, "")
    stdout, stderr = capfd.readouterr()
    assert not stdout
    assert "from print\nfrom the descriptor" in stderr


def test_printing_sitecustomize_leaves_messages_intact(tmp_path, capfd):
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\n"
        "print('banner' * 100_000, flush=True)\n"
        "print('buffered banner')\n"
        "sys.stdout = open(os.dup(1), 'w')\n"
        "open(__file__ + '.ran', 'w').close()\n"
    )
    environment = {"PYTHONPATH": str(tmp_path)}
    with ChildProcess("child_entry_points:echo_messages", environment) as child:
        child.channel.send(1)
        assert child.channel.receive() == (1, "")
    assert (tmp_path / "sitecustomize.py.ran").exists()
    assert "banner" not in "".join(capfd.readouterr())


def test_discard_output_silences_child(capfd):
    with ChildProcess("child_entry_points:echo_messages", discard_output=True) as child:
        child.channel.send(1)
        child.channel.receive()
    assert capfd.readouterr() == ("", "")


def test_environment_extends_and_overrides_parent(monkeypatch):
    monkeypatch.setenv("INHERITED", "parent")
    monkeypatch.setenv("OVERRIDDEN", "parent")
    with ChildProcess("child_entry_points:send_environment", {"OVERRIDDEN": "child"}) as child:
        actual = child.channel.receive()
    assert (actual["INHERITED"], actual["OVERRIDDEN"]) == ("parent", "child")


def test_receive_raises_after_child_exits():
    child = ChildProcess("child_entry_points:exit_with_code")
    with pytest.raises(CHANNEL_ERRORS):
        child.channel.receive()
    assert child.close() == 7


def test_close_kills_running_child_and_is_idempotent():
    child = ChildProcess("child_entry_points:echo_messages")
    assert child.close() == child.close() != 0
    with pytest.raises(CHANNEL_ERRORS):
        child.channel.send(1)


@pytest.mark.skipif(os.name != "posix", reason="closes POSIX descriptors")
def test_channel_works_when_parent_has_no_standard_streams(tmp_path):
    script = (
        "import os\n"
        "from drkit.utils.child_process import ChildProcess\n"
        "os.closerange(0, 3)\n"
        "with ChildProcess('child_entry_points:echo_messages') as child:\n"
        "    child.channel.send(1)\n"
        "    assert child.channel.receive() == (1, '')\n"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, timeout=60)

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest


def test_new_plugin_installs_conforms_and_compares(run_command, tmp_path):
    assert run_command("plugins new My-Axes").status == 0
    site_directory = tmp_path / "site"
    search_path = os.pathsep.join([str(site_directory), *sys.path])

    def run_module(*arguments, **variables):
        environment = os.environ | {"PYTHONPATH": search_path} | variables
        command = [sys.executable, "-m", *arguments]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    def get_status(**variables):
        rows = json.loads(run_module("drkit", "plugins", "list", "--json", **variables).stdout)
        return next(row for row in rows["plugins"] if row["distribution"] == "drkit-my-axes")

    offline = ["--no-deps", "--no-build-isolation", "--no-index", "--target", site_directory]
    run_module("pip", "install", *offline, "./drkit-my-axes").check_returncode()
    row = get_status()
    assert (row["version"], row["provides"]) == ("0.1.0", ["my_axes"])
    assert get_status(DRKIT_DISABLE_PLUGINS="x, drkit_my_axes")["status"] == "disabled"
    checked = run_module("drkit", "plugins", "check", "my_axes")
    assert checked.stdout == "my_axes passed all checks.\n"
    run_module("pytest", "drkit-my-axes", "-k", "variance or default").check_returncode()
    compared = run_module("drkit", "compare", "demo", "--methods=my_axes", "--cv=2", "--json")
    rows = {row["method"]: row for row in json.loads(compared.stdout)["table"]}
    assert rows["my_axes"]["cv_score"] > rows["chance"]["cv_score"] + 0.2

    module = site_directory / "drkit_my_axes.py"
    module.write_text(module.read_text().replace("X - self.mean", "X - X.mean(axis=0)"))
    checked = run_module("drkit", "plugins", "check", "drkit-my-axes")
    assert checked.returncode == 1
    assert "input: ndarray of shape (150, 6)" in checked.stdout
    assert "remedy: Use no statistic of the batch" in checked.stdout

    module.write_text(module.read_text().replace("API_VERSION = ", "API_VERSION = 99 + "))
    assert "upgrade drkit" in get_status()["error"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("new ../escape", "must be a letter"),
        ("new pca", "already called"),
        ("new taken", "already exists"),
        ("new", "plugins new NAME"),
        ("check absent", "no method 'absent'"),
        ("check measures", "no method to check"),
    ],
)
def test_invalid_request_names_cause_and_writes_nothing(run_command, arguments, cause):
    Path("drkit-taken").mkdir()
    result = run_command(f"plugins {arguments}")
    assert result.status == 1
    assert cause in result.stderr
    assert [path.name for path in Path().rglob("*")] == ["drkit-taken"]

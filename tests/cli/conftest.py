import io
import json
import shlex
import textwrap
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from drkit.cli import main


@dataclass
class CommandResult:
    status: int
    stdout: str
    stderr: str

    @property
    def frame(self):
        assert self.status == 0, self.stderr
        return pd.read_csv(io.StringIO(self.stdout), dtype={"id": str})

    @property
    def json(self):
        assert self.status == 0, self.stderr
        return json.loads(self.stdout, parse_constant=pytest.fail)

    def run_script(self):
        """Run the printed Python code, and return its namespace."""
        namespace = {}
        exec(textwrap.dedent(self.stderr.partition("The same in Python:\n")[2]), namespace)
        return namespace


@pytest.fixture
def run_command(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run_main(line):
        return CommandResult(main(shlex.split(line)), *capsys.readouterr())

    return run_main


@pytest.fixture
def plants(tmp_path):
    """Write plants.csv: an ID, a date, five features, a mostly empty column and a label."""
    rng = np.random.default_rng(0)
    kinds = np.arange(90) % 3
    X = (rng.normal(size=(90, 5)) + 4 * rng.normal(size=(3, 5))[kinds]) * [1, 10, 100, 1, 0.1]
    frame = pd.DataFrame(X.round(4), columns=["height", "mass, dry", "area", "pH", "ratio"])
    frame.iloc[5::17, 1] = np.nan
    frame.insert(0, "id", [f"{i:04}" for i in rng.permutation(90)])
    frame.insert(1, "date", [f"2024-05-{1 + i % 9:02}" for i in range(90)])
    frame["rare"] = np.where(np.arange(90) % 5, np.nan, rng.normal(size=90).round(3))
    frame["kind"] = np.array(["oak", "elm", "榆"])[kinds]
    frame.to_csv(tmp_path / "plants.csv", index=False)
    return frame

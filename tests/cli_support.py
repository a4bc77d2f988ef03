"""Run the command line in this process, in an empty folder that holds manatees.csv."""

import json
import shutil
from dataclasses import dataclass
from importlib.resources import files

import pytest

from conjugant.cli import main

MANATEES = ("manatees.csv", "manatees_killed ~ powerboats_thousands")


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    shutil.copy(files("conjugant.datasets") / "manatees.csv", tmp_path)
    monkeypatch.chdir(tmp_path)

    def command(*words):
        with pytest.raises(SystemExit) as exit_:
            main(list(map(str, words)))
        return Outcome(exit_.value.code, *capsys.readouterr())

    return command

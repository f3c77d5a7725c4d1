"""What is paid for is kept and can be found, and copies are cleared away."""

import os
import re
import subprocess
import sys
import tempfile

import pytest
from helpers import ROOT, assert_all_right, study

import agentsim
from agentsim import InputError, RunStopped


def test_a_run_with_no_path_says_where_it_stopped(server, caplog):
    with pytest.raises(RunStopped, match="budget"):
        study(server, 20, budget={"tokens": 2000}).run()
    assert 0 < len(server.seen) < 20
    path = re.search(r"The run so far is in (.+run\.db)", caplog.text)[1]
    assert_all_right(study(server, 20).run(path), 140)
    assert len(server.seen) == 20


def test_a_study_that_is_refused_leaves_no_folder(server, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.raises(InputError, match="absent.csv"):
        study(server, personas="absent.csv").run()
    assert not list(tmp_path.iterdir())


def test_the_migrated_copy_of_a_killed_process_goes_with_the_next(tmp_path):
    program = f"import agentsim, os; agentsim.open({str(ROOT / 'tests/fixtures/format-1/half.db')!r})"

    def copies_left(ending):
        subprocess.run(
            [sys.executable, "-c", program + ending], env=os.environ | {"TMPDIR": str(tmp_path)}, check=True
        )
        return len(list(tmp_path.iterdir()))

    assert copies_left("; os._exit(0)") == 1
    assert copies_left("") == 0


def test_a_tilde_means_the_home_folder_in_every_path(server, tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    study(server).run("~/run.db").replay("~/again.db").export("~/answers.csv")
    agentsim.merge(["~/again.db"], "~/merged.db")
    written = {str(path.relative_to(tmp_path)) for path in tmp_path.glob("*/*")}
    assert written == {f"home/{name}" for name in ("run.db", "again.db", "answers.csv", "merged.db")}

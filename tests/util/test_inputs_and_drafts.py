"""No command writes over an input, or leaves litter for good."""

import subprocess
import sys

import pytest
from helpers import cli, instrument

from agentsim import InputError, Study, import_answers
from agentsim.util.files import new_file

FILES = {
    "study/s.toml": 'instrument = "scale.toml"\npersonas = "data/people.csv"\n',
    "study/scale.toml": 'name = "x"\nlabels = ["No", "Yes"]\nitems = "items.csv"\n',
    "study/items.csv": "text\nRain?\n",
    "study/data/people.csv": "id,profile\na,Sings.\n",
    "study/texts/emma.md": "Clever.",
    "study/answers.csv": "id,i1\na,1\n",
}


@pytest.fixture
def folder(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    yield tmp_path / "study"
    assert {name: (tmp_path / name).read_text() for name in FILES} == FILES


def test_the_personas_command_keeps_its_source(folder):
    done = cli("personas", "../s.toml", "-o", "people.csv", cwd=folder / "data")
    assert done.returncode == 2 and "people.csv is one of the inputs" in done.stderr


def test_an_export_or_a_report_keeps_the_runs_inputs(folder, db):
    conditions = {"a": {}, "b": {"personas": "texts"}}
    run = Study.load(folder / "s.toml", backend=lambda messages: "1", conditions=conditions).run(db)
    imported = import_answers(folder / "answers.csv", instrument(1), db.with_name("people.db"))
    for write, name in [
        (run.export, "data/people.csv"),
        (run.export, "texts/../items.csv"),
        (run.report, "texts/emma.md"),
        (imported.export, "answers.csv"),
    ]:
        with pytest.raises(InputError, match="is one of the inputs"):
            write(folder / name)
    for table in ("answers", "personas"):
        run.export(folder / "people.csv", table)
    assert "profile" in (folder / "people.csv").read_text()


def test_the_draft_of_a_killed_process_is_cleared_and_a_live_one_is_not(tmp_path):
    program = (
        "import pathlib, sys\nfrom agentsim.util.files import new_file\n"
        "with new_file(pathlib.Path(sys.argv[1])) as draft:\n draft.write_text('half'); print(flush=True); input()"
    )

    def drafts_after_a_write():
        with new_file(tmp_path / "other.csv") as draft:
            draft.write_text("whole")
        return len(list(tmp_path.glob(".agentsim-*")))

    command = [sys.executable, "-c", program, tmp_path / "out.csv"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        assert drafts_after_a_write() == 1
        writer.kill()
    assert drafts_after_a_write() == 0

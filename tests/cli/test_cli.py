import asyncio
import csv
import os
import pty
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from helpers import AGENTSIM, assert_none_wrong, cli, study, write_study

import agentsim
from agentsim import Persona
from agentsim.demo import INSTRUMENT, RECORDING, STUDY


def test_plan_run_status_replay_and_export(server, tmp_path):
    path, run = write_study(tmp_path, server, top="repeats = 2"), tmp_path / "out/run.db"
    server.behave = lambda seen: "No comment." if seen.persona == "p2" else None
    assert "3 requests" in cli("plan", path).stdout and not server.seen
    result = cli("run", path, "-o", run)
    assert result.returncode == 0 and result.stderr.index(": 0 of 42") < result.stderr.index("42 of 42")
    assert "28 of 42" in result.stdout and "14 unreadable" in result.stdout
    server.close()
    assert cli("status", run).stdout == cli("replay", run, "-o", tmp_path / "new.db").stdout == result.stdout
    for table in ("answers", "scores", "personas"):
        assert cli("export", tmp_path / "new.db", tmp_path / f"{table}.csv", "--table", table).returncode == 0
    assert_none_wrong(pd.read_csv(tmp_path / "answers.csv"))
    assert (tmp_path / "answers.csv").read_text().splitlines()[1].split(",")[5].isdigit()
    assert pd.read_csv(tmp_path / "scores.csv").n_items.tolist() == [7, 7, 7, 7, 0, 0]
    assert pd.read_csv(tmp_path / "personas.csv").profile[0] == "You are [p0]."


def test_a_log_catches_up_while_a_slow_reply_is_awaited(server, db, capsys, monkeypatch):
    monkeypatch.setattr("agentsim.util.progress._SECONDS_BETWEEN_LINES", 0.3)
    log = []

    async def behave(seen):
        for _ in range(200 * (seen.persona == "p2")):
            log.append(capsys.readouterr().err)
            if "14 of 21" in "".join(log):
                break
            await asyncio.sleep(0.05)

    server.behave = behave
    study(server).run(db, progress=True)
    assert "14 of 21" in "".join(log)


def test_a_terminal_gets_a_progress_bar(server, tmp_path):
    ours, theirs = pty.openpty()
    command = [*AGENTSIM, "run", write_study(tmp_path, server), "-o", tmp_path / "run.db"]
    subprocess.run(
        command, stderr=theirs, stdout=subprocess.DEVNULL, env=os.environ | {"TERM": "xterm"}, check=True
    )
    assert "21/21" in os.read(ours, 65536).decode(errors="replace")


def test_list_names_everything_built_in():
    listed = cli("list").stdout
    for name in ("ipip-neo-120-es", "pvq-rr", "model-written", "antialign", "anthropic", "embedded", "1994"):
        assert name in listed


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("instrument =", "instrumnet =", "unknown key 'instrumnet'; did you mean 'instrument'?"),
        (
            "api_base",
            "temprature = 1\napi_base",
            "backend: unknown key 'temprature'; did you mean 'temperature'?",
        ),
        (
            "[personas]",
            "[conditions.a]\nasking.promt = 'x'\n[personas]",
            "condition 'a': asking: unknown key 'promt'",
        ),
        ('"test.toml"', '"ipip-neo120"', "did you mean 'ipip-neo-120'?"),
        ("[personas]", "[asking]\nprompt = 'anti-align'\n[personas]", "did you mean 'antialign'?"),
        (
            '"openai-compatible"',
            '"openai"',
            "unknown kind of backend 'openai'; choose from litellm, openai-compatible",
        ),
        ("people.csv", "peple.csv", "peple.csv does not exist; check the path"),
        ("test.toml", "tset.toml", "tset.toml does not exist"),
        ("api_base", 'api_key_env = "UNSET_KEY"\napi_base', "set the environment variable UNSET_KEY"),
        ("[personas]", "repeats = 0\n[personas]", "repeats: should be greater than or equal to 1, not 0"),
        (
            "[personas]",
            "[asking]\nmethod = 'probabilities'\nitems_per_request = 5\n[personas]",
            "items_per_request would do nothing",
        ),
        ('"file"', "file", "not valid TOML: Invalid value (at line 4"),
    ],
)
def test_a_slip_gets_one_clear_line_before_anything_is_spent(server, tmp_path, old, new, message):
    path = write_study(tmp_path, server)
    path.write_text(path.read_text().replace(old, new))
    result = cli("run", path, "-o", tmp_path / "run.db")
    assert result.returncode == 2
    assert message in result.stderr and result.stderr.count("\n") == 1
    assert not server.seen and not (tmp_path / "run.db").exists()


def test_a_later_conditions_missing_key_is_found_before_the_first_is_paid(server, db):
    conditions = {"a": {}, "b": {"backend": {"api_key_env": "UNSET_KEY"}}}
    with pytest.raises(agentsim.InputError, match="UNSET_KEY"):
        study(server, conditions=conditions).run(db)
    assert not server.seen


def without_torch(*arguments, **options):
    program = (
        "from importlib.machinery import PathFinder as Finder; find = Finder.find_spec\n"
        "Finder.find_spec = lambda name, *more: None if name == 'torch' else find(name, *more)\n"
        "from agentsim.cli import main; main()"
    )
    return subprocess.run(
        [sys.executable, "-c", program, *arguments], capture_output=True, text=True, **options
    )


def test_a_missing_extra_names_the_install_command(tmp_path):
    result = without_torch("run", STUDY, "-o", tmp_path / "run.db")
    assert result.returncode == 2 and 'pip install ".[local]"' in result.stderr.splitlines()[-1]


def test_the_demo_without_a_network_points_to_the_recording(server, tmp_path):
    server.close()
    offline = os.environ | {
        "HF_HOME": str(tmp_path),
        "HF_HUB_CACHE": str(tmp_path),
        "HF_ENDPOINT": server.root,
    }
    result = cli("demo", "-o", tmp_path / "demo.db", env=offline)
    assert result.returncode == 1 and "no network" in result.stderr and "demo --recorded" in result.stderr


def test_the_recording_replays_with_no_model(tmp_path):
    result = without_torch(
        "demo",
        "--recorded",
        "-o",
        tmp_path / "demo.db",
        env=os.environ | {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"},
    )
    page = (tmp_path / "demo.html").read_text()
    assert "Traits were planted" in page and "failed" not in result.stderr
    assert result.returncode == 0
    assert "antialign" in result.stdout and "800 of 800" in result.stdout and "not validated" in result.stdout


def test_the_recording_is_of_the_shipped_study(tmp_path):
    text = STUDY.read_text().replace('"embedded"', f'{{kind = "replay", path = "{RECORDING.as_posix()}"}}')
    (tmp_path / "study.toml").write_text(text)
    shutil.copy(INSTRUMENT, tmp_path)
    run = agentsim.Study.load(tmp_path / "study.toml").run(tmp_path / "run.db")
    assert run.scores().equals(agentsim.open(RECORDING).scores())


def test_the_demo_shows_that_a_character_gives_signal_where_facts_do_not():
    run = agentsim.open(RECORDING)
    assert run.analyze("adherence", condition="characters").tables["scales"].r.mean() >= 0.7
    steady = run.analyze("stability").tables["conditions"].set_index("condition")
    signal = steady.between_personas_sd / steady.trait_sd
    assert signal["characters"] > 2 and signal["facts"] < 1


def test_export_keeps_text_as_text_and_never_overwrites_a_run(server, db, tmp_path):
    run = study(server, personas=[Persona("-7", "=SUM(A1)", **{"=note": "@cmd", "debt": -5})]).run(db)
    run.export(tmp_path / "people.csv", "personas")
    (row,) = csv.DictReader((tmp_path / "people.csv").read_text().splitlines())
    assert (row["persona"], row["profile"], row["'=note"], row["debt"]) == ("-7", "'=SUM(A1)", "'@cmd", "-5")
    db.rename(tmp_path / "run.csv")
    with pytest.raises(agentsim.InputError, match="is a run"):
        agentsim.open(tmp_path / "run.csv").export(tmp_path / "run.csv")


def test_importing_and_help_load_nothing_heavy():
    result = cli("--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert "Collect answers" in result.stdout
    assert not any(f" {name}\n" in result.stderr for name in ("numpy", "pandas", "pydantic", "litellm"))


@pytest.mark.parametrize(
    "arguments",
    [
        ["analyze", RECORDING, "profile", "--set", "name=x"],
        ["report", RECORDING, "-o", "out.html", "--set", "path=x"],
        ["import", "in.csv", "--instrument", "open-values", "-o", "out.db", "--set", "instrument=x"],
    ],
)
def test_set_cannot_give_one_of_the_commands_own_arguments(arguments, tmp_path):
    done = cli(*arguments, cwd=tmp_path)
    assert done.returncode == 2 and "cannot be given with --set" in done.stderr

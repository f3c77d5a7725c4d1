"""A backend of the user's own: a function, or a kind from another package."""

import asyncio
import json
import os
import threading
import time

import pytest
from helpers import assert_all_right, cli, instrument, people, write_study
from server import Seen

from agentsim import Agent, InputError, RunStopped, Study
from agentsim.backends import Fault, FaultKind


def truthful(messages):
    return Seen({}, {}, "\n".join(one["content"] for one in messages), messages[-1]["content"]).right()


async def truthful_later(messages):
    await asyncio.sleep(0)
    return truthful(messages)


def own(backend, **more):
    return Study(**{"instrument": instrument(), "personas": people(3), "backend": backend} | more)


@pytest.mark.parametrize("function", [truthful, truthful_later, lambda messages: truthful_later(messages)])
def test_a_function_answers_a_study_and_an_agent(function, db):
    assert own(function, repeats=2).plan().requests == 6
    run = own(function, repeats=2).run(db)
    assert_all_right(run, 42)
    assert set(run.replies().model) == {function.__name__} and "estimated" in str(run.status())
    assert cli("status", db).returncode == 0
    assert_all_right(Agent(people(1)[0], function).take(instrument()), 7)


def test_a_function_writes_profiles_and_answers_free_questions():
    def writer(messages):
        return "You are [p1]. " * 30

    run = own(truthful, personas={"source": people(1), "write": "enriched", "writer": writer}).run()
    assert run.personas().profile_writer.tolist() == ["writer"]
    assert Agent("You cook.", lambda messages: messages[0]["content"][:9]).ask("Who?") == "You cook."


def test_two_functions_of_one_name_are_two_models():
    def always(value):
        return lambda messages: json.dumps(dict.fromkeys("1234567", value))

    run = own(None, conditions={"low": {"backend": always(1)}, "high": {"backend": always(6)}}).run()
    assert run.answers().groupby("condition").value.mean().to_dict() == {"low": 1, "high": 6}


def test_a_function_that_fails_loses_nothing_and_a_passing_fault_is_tried_again(db):
    calls = []

    def flaky(messages):
        calls.append(messages)
        if len(calls) == 1:
            raise Fault(FaultKind.SERVER, "busy")
        if len(calls) == 3:
            raise KeyError("oops")
        return truthful(messages)

    with pytest.raises(RunStopped, match="flaky failed \\(KeyError: 'oops'\\)") as stopped:
        own(flaky).run(db)
    assert isinstance(stopped.value.__cause__, KeyError)
    assert_all_right(own(flaky).run(db), 21)
    assert len(calls) == 5


@pytest.mark.parametrize(("keys", "most"), [({}, 1), ({"concurrency": 3}, 3)])
def test_a_plain_function_runs_in_one_thread_unless_told_otherwise(keys, most):
    threads = set()

    def slow(messages):
        threads.add(threading.get_ident())
        time.sleep(0.05)
        return truthful(messages)

    own({"function": slow, **keys}).run()
    assert len(threads) == most


def test_what_a_function_cannot_do_is_refused():
    with pytest.raises(InputError, match="temperature does not apply to kind 'function'"):
        own({"function": truthful, "temperature": 0})
    with pytest.raises(InputError, match="no token probabilities"):
        own(truthful, asking={"method": "probabilities"}).run()
    with pytest.raises(InputError, match="returned a int"):
        own(lambda messages: 4).run()


PACKAGE = """
import json
from pydantic import SecretStr
from agentsim.backends import BackendSettings, FunctionBackend

def fives(messages):
    return json.dumps(dict.fromkeys("1234567", 5))

class Constant(BackendSettings):
    value: int
    login: SecretStr

    def build(self):
        return FunctionBackend(lambda messages: json.dumps(dict.fromkeys("1234567", self.value)), self)
"""


@pytest.fixture
def installed(tmp_path):
    info = tmp_path / "site/agentsim_own-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: agentsim-own\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(
        "[agentsim.backends]\nconstant = agentsim_own:Constant\nfives = agentsim_own:fives\n"
        "openai-compatible = agentsim_own:fives\n"
    )
    (tmp_path / "site/agentsim_own.py").write_text(PACKAGE)
    return os.environ | {"PYTHONPATH": str(tmp_path / "site")}


@pytest.mark.parametrize(
    "table", ['kind = "constant"\nmodel = "c"\nvalue = 5\nlogin = "hunter2hunter2"', 'kind = "fives"']
)
def test_a_package_adds_a_kind_and_its_runs_open_without_it(server, tmp_path, db, installed, table):
    path = write_study(tmp_path, server)
    path.write_text(path.read_text().partition("[backend]")[0] + f"[backend]\n{table}")
    assert "unknown kind of backend" in cli("run", path, "-o", db).stderr
    assert cli("run", path, "-o", db, env=installed).returncode == 0
    assert b"hunter2" not in db.read_bytes()
    assert "21 of 21" in cli("replay", db, "-o", tmp_path / "again.db").stdout
    assert set(
        own({"kind": "replay", "path": db}, personas=tmp_path / "people.csv").run().answers().value
    ) == {5}


def test_a_package_cannot_replace_a_built_in_kind(server, tmp_path, db, installed):
    assert cli("run", write_study(tmp_path, server), "-o", db, env=installed).returncode == 0
    assert len(server.seen) == 3

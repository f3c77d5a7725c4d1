"""What Python users meet besides the results: names, types and reprs."""

import subprocess
import sys

import pytest
from helpers import cli, people, study
from server import truth
from simulate import grounded

import agentsim
from agentsim import Instrument, Item, Study


def test_the_package_offers_its_parts_and_leaves_pythons_open_alone():
    program = (
        "import agentsim; agentsim.stats.cfa, agentsim.analysis.Result, agentsim.open\n"
        "from agentsim import *\n"
        "assert open.__module__ in ('io', '_io') and 'stability' in analyses() and Study"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_reprs_are_short(server):
    own = study(server, personas=people(40, 3000), instrument="open-values", repeats=2)
    run = own.run()
    snapshot = run.snapshot()
    (part,) = snapshot.parts
    kernel = agentsim.stats.pci(part.means, part.means, 5)
    things = [
        own,
        run,
        snapshot,
        part,
        part.condition,
        part.instrument,
        part.scores,
        part.personas[0],
        kernel,
    ]
    for thing in [*things, part.instrument.items[0], agentsim.analyses()["pci"]]:
        assert len(repr(thing)) < 250 and len(str(thing)) < 250


def test_a_run_serves_wherever_its_path_does(server, db, tmp_path):
    run = study(server, 25, repeats=2).run(db)
    assert study(server, 25, repeats=2).plan(run).requests == 0
    assert study(server, 25, repeats=2).run(run).path == agentsim.open(run).path == db
    assert run.analyze("fidelity", human=run).tables["overall"].tvd[0] == 0
    assert agentsim.merge([run], tmp_path / "merged.db").answers().equals(run.answers())
    with pytest.raises(agentsim.InputError, match="exists"):
        run.replay(run)


def test_an_instrument_extends_a_built_in_one_in_python(tmp_path):
    keys = {"extends": "open-big-five", "name": "at-work", "instructions": "At work, how true is this?"}
    own = Instrument(**keys)
    assert (own.name, own.items) == ("at-work", Instrument.load("open-big-five").items)
    plan = Study(instrument=keys, personas=people(1), backend="vllm").plan()
    assert "At work, how true" in str(plan)
    assert Instrument(extends="ipip-neo-120-es", name="mine").norms
    assert (
        Instrument(name="x", labels=["No", "Yes"], items=[Item(id="a", text="Why?", kind="text")])
        .items[0]
        .is_open
    )


def test_help_has_each_analysis_with_its_options():
    everything, one = cli("analyze", "--help").stdout, cli("analyze", "run.db", "pci", "--help").stdout
    assert "keep=0.1" in one and "precision" not in one and "basis" in one
    for name, analysis in agentsim.analyses().items():
        if analysis.function.__module__.startswith("agentsim."):
            assert f"\n{name}: " in everything
            assert all(field.description for field in analysis.options.model_fields.values()), name


def test_a_negative_seed_serves_every_analysis(server, tmp_path):
    personas = {"source": "census", "n": 30, "traits": "big-five"}
    server.behave = lambda seen: str({key: truth(seen.body["seed"], key, 5) for key in seen.items})
    keys = {"instrument": "open-big-five", "repeats": 2, "backend": {"max_n": 1}}
    run = study(server, personas=personas, seed=-1, **keys).run()
    options = {
        "pci": {"embedder": lambda texts: [[len(text), 1] for text in texts]},
        "fidelity": {"human": run},
    }
    for name in ("adherence", "identifiability", "curves", "pci", "fidelity"):
        assert run.analyze(name, **options.get(name, {})).verdicts


def test_every_verdict_names_its_condition_and_outcome(tmp_path):
    run, vectors = grounded(tmp_path / "run.db", 0, 1, personas=80)
    for name, options in {"pci": {"embedder": vectors}, "reliability": {}, "stability": {}}.items():
        result = run.analyze(name, **options)
        (verdict,) = result.verdicts
        assert (verdict.condition, verdict.instrument, verdict.outcome) == ("default", "sim", "pass")
        assert str(verdict) == result.findings[0]
        assert (
            '"verdicts": [{"condition": "default", "instrument": "sim", "outcome": "pass"' in result.to_json()
        )

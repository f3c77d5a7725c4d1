import asyncio
import gc
import os
import signal
import subprocess
import time
from pathlib import Path

import pandas as pd
import pytest
from batch_api import BatchApi
from helpers import AGENTSIM, assert_all_right, cli, study, write_study
from ladders import RUNGS, ladder, novelist
from talking import speak
from tiny_models import save_tiny_model

import agentsim
from agentsim import InputError, RunStopped


def without_ids(run):
    return run.answers().drop(columns="sample")


def test_shards_merge_into_the_run_of_one_process(server, tmp_path):
    server.behave = novelist
    whole = ladder(server, RUNGS | {"none": {"personas": {"source": "none"}}}, n=12)
    expected, asked = whole.run(tmp_path / "whole.db"), len(server.seen)
    shards = [whole.run(tmp_path / f"{number}.db", shard=f"{number}/3").path for number in range(3)]
    assert len(server.seen) == 2 * asked
    assert cli("merge", *shards, "-o", tmp_path / "merged.db").returncode == 0
    merged = whole.run(tmp_path / "merged.db")
    pd.testing.assert_frame_equal(without_ids(merged), without_ids(expected))
    pd.testing.assert_frame_equal(merged.personas(), expected.personas())
    assert len(server.seen) == 2 * asked and merged.status().spending == expected.status().spending
    assert without_ids(merged.replay(tmp_path / "again.db")).equals(without_ids(expected))


def test_shards_share_the_budget_and_do_not_mix(server, tmp_path):
    paths = [tmp_path / f"{number}.db" for number in (1, 2)]
    for number, path in enumerate(paths, 1):
        with pytest.raises(RunStopped, match="budget"):
            study(server, 100, budget={"tokens": 6000}).run(path, shard=f"{number}/2")
    assert server.billed <= 6000
    with pytest.raises(InputError, match="is shard 1/2"):
        study(server, 100).run(paths[0], shard="2/2")
    study(server, 100, backend={"temperature": 1}).run(tmp_path / "warm.db", shard="2/2")
    for sources, message in (
        ([paths[0]], "2/2 are not among"),
        ([*paths, paths[0]], "name each shard once"),
        ([paths[0], tmp_path / "warm.db"], "temperature"),
    ):
        with pytest.raises(InputError, match=message):
            agentsim.merge(sources, tmp_path / "merged.db")
    agentsim.merge(paths[:1], tmp_path / "merged.db", partial=True)
    assert_all_right(study(server, 100).run(tmp_path / "merged.db"), 700)


def ray_workers(parent):
    """The actors below a process that this test started."""
    children = [
        int(child)
        for task in Path(f"/proc/{parent}/task").iterdir()
        for child in (task / "children").read_text().split()
    ]
    own = [
        child for child in children if Path(f"/proc/{child}/cmdline").read_bytes().startswith(b"ray::_Worker")
    ]
    return own + [worker for child in children for worker in ray_workers(child)]


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="it finds the worker through /proc")
def test_a_killed_ray_worker_loses_and_doubles_nothing(server, tmp_path):
    path = write_study(tmp_path, server, 200, top="repeats = 2", backend="concurrency = 16")
    expected = agentsim.Study.load(path).run(tmp_path / "one.db")
    killed = []

    async def behave(seen):
        if len(server.seen) == 60:
            # All of them, since on a busy machine only one may have started and have requests to lose.
            killed.extend(ray_workers(process.pid))
            for worker in killed:
                os.kill(worker, signal.SIGKILL)
        await asyncio.sleep(0.05)

    server.behave, server.seen, server.peak = behave, [], 0
    process = subprocess.Popen(
        [*AGENTSIM, "run", path, "--ray", "-o", tmp_path / "ray.db"], stdout=subprocess.DEVNULL
    )
    assert process.wait(120) == 0 and killed
    run = agentsim.open(tmp_path / "ray.db")
    pd.testing.assert_frame_equal(without_ids(run), without_ids(expected))
    assert len(run.replies()) == 400 and 200 < len(server.seen) <= 216


def test_a_local_model_on_ray_gives_the_same_probabilities(server, tmp_path):
    save_tiny_model(tmp_path / "tiny", likes_digits=True)
    path = write_study(tmp_path, server, 4)
    path.write_text(
        path.read_text().split("[backend]")[0]
        + '[backend]\nkind = "local"\nmodel = "tiny"\ndtype = "float32"'
    )
    assert cli("run", path, "-o", tmp_path / "ray.db", "--ray", "local").returncode == 0
    alone = agentsim.Study.load(path).run(tmp_path / "one.db")
    pd.testing.assert_frame_equal(
        agentsim.open(tmp_path / "ray.db").probabilities(), alone.probabilities(), atol=1e-5
    )


@pytest.fixture
def api(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-real-key")
    return BatchApi(server)


def batched(server, count=5, **more):
    return study(
        server,
        count,
        kind="litellm",
        backend={"model": "openai/mock", "price": {"input": 2, "output": 2}},
        repeats=2,
        **more,
    )


def test_a_discussion_takes_a_batch_for_each_turn(server, api, db):
    complete = server.complete
    server.complete = lambda seen: complete(seen, speak(seen))
    run = batched(server, 4, discussion={"topic": "Cars?", "size": 2, "rounds": 1}).run(db, batch=True)
    assert run.turns().text.count() == 8 and not server.seen
    assert_all_right(run, 56)


def test_a_batch_costs_half_and_its_failed_lines_are_asked_again(server, api, db):
    first = {"p0": "expired", "p1": (500, "oops"), "p2": "lost", "p3": (400, "maximum context length")}
    api.fate = lambda seen: first.pop(seen.persona, None)
    statuses = iter([503, "in_progress", "expired"])
    api.status = lambda: next(statuses, "completed")
    run = batched(server).run(db, batch=True)
    assert run.status().tallies[0].missing == {"too_long": 14} and run.answers().value.count() == 56
    assert sorted(seen.persona for seen in api.lines[5:]) == ["p0", "p1", "p2"] and not server.seen
    assert api.lines[0].body["model"] == "mock" and run.status().spending.usd == pytest.approx(
        server.billed / 1e6
    )


def test_a_batch_leaves_no_connection_to_the_garbage_collector(server, api, db):
    gc.disable()
    try:
        assert_all_right(batched(server, 1).run(db, batch=True), 14)
        server._wait(asyncio.sleep(0.05))  # for the server to see the last one close
        assert not [one for one in server._runner.server.connections if one.transport]
    finally:
        gc.enable()


def test_a_batch_is_collected_after_the_process_has_gone(server, api, tmp_path):
    path = write_study(tmp_path, server, 20, kind="litellm")
    path.write_text(path.read_text().replace("hosted_vllm/", "openai/"))
    api.status = lambda: "in_progress"
    process = subprocess.Popen([*AGENTSIM, "run", path, "-o", tmp_path / "run.db", "--batch"])
    while not api.polls and process.poll() is None:
        time.sleep(0.05)
    process.kill()
    process.wait()
    with pytest.raises(InputError, match="waiting in the batch batch_0; collect them with --batch"):
        agentsim.Study.load(path).run(tmp_path / "run.db")
    api.status = lambda: "completed"
    assert_all_right(agentsim.Study.load(path).run(tmp_path / "run.db", batch=True), 140)
    assert len(api.lines) == 20 and not server.seen


def test_a_refused_batch_and_a_line_that_always_fails_leave_a_run_that_resumes(server, api, db):
    api.status = lambda: "failed"
    with pytest.raises(RunStopped, match="Line 1 is bad"):
        batched(server).run(db, batch=True)
    api.status, api.fate = lambda: "completed", lambda seen: (400, "odd") if seen.persona == "p0" else None
    with pytest.raises(RunStopped, match="got no reply.*odd"):
        batched(server).run(db, batch=True)
    assert len(api.lines) == 5 + 5 + 2
    assert_all_right(batched(server).run(db), 70)


def test_batches_keep_the_budget_and_need_a_provider_that_has_them(server, api, db):
    with pytest.raises(RunStopped, match="budget"):
        batched(server, 200, budget={"tokens": 10_000}).run(db, batch=True)
    assert 7000 < server.billed <= 10_000
    with pytest.raises(InputError, match="leave out --batch"):
        study(server).run(db, batch=True)


def test_batches_are_cut_to_fit_the_providers_queue(server, api, db):
    api.queue_tokens = 1500
    assert_all_right(batched(server, 30).run(db, batch=True), 420)
    assert len(api.lines) == 30 and len(api.batches) <= 7
    api.queue_tokens = 10
    with pytest.raises(RunStopped, match="no room for even one request.*Limit: 10"):
        batched(server, 33).run(db, batch=True)


def test_a_batch_is_not_sent_again_with_what_was_refused(server, api, db):
    api.fate = lambda seen: (400, "Invalid 'n': expected a value <= 8") if seen.n > 8 else None
    run = batched(server, 3).model_copy(update={"repeats": 10}).run(db, batch=True)
    assert_all_right(run, 210)
    assert sorted(seen.n for seen in api.lines) == [2] * 3 + [8] * 3 + [10] * 3


def test_a_large_batch_waits_for_a_trial_to_be_readable(server, api, db):
    server.reasoning_tokens = 500
    capped = study(server, 1200, 2, "litellm", {"model": "openai/mock", "max_tokens": 200})
    with pytest.raises(RunStopped, match="next to nothing can be read"):
        capped.run(db, batch=True)
    assert len(api.lines) == 100

import asyncio
import resource
import signal
import subprocess
import threading
import time

import pytest
from helpers import AGENTSIM, assert_all_right, assert_none_wrong, cli, instrument, people, study, write_study
from server import LABELS, Server, error

import agentsim
from agentsim import InputError, Persona

CONCURRENCY = 6


def start(folder, server, count, top=""):
    path = write_study(folder, server, count, top=top, backend=f"concurrency = {CONCURRENCY}")
    return subprocess.Popen(
        [*AGENTSIM, "run", path, "-o", folder / "run.db"],
        stderr=subprocess.PIPE,
        text=True,
        # A suite that was started in the background would pass on that it ignores Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def resume(folder):
    return agentsim.Study.load(folder / "study.toml").run(folder / "run.db")


@pytest.mark.parametrize("at", [1, 7, 150, 299])
def test_after_kill_9_only_what_was_in_flight_is_asked_again(server, tmp_path, at):
    process = start(tmp_path, server, 300)
    server.behave = lambda seen: process.kill() if len(server.seen) == at else None
    assert process.wait() in (-signal.SIGKILL, 0)
    assert_none_wrong(agentsim.open(tmp_path / "run.db").answers())
    assert_all_right(resume(tmp_path), 2100)
    assert len(server.seen) <= 300 + CONCURRENCY
    assert [path.name for path in tmp_path.glob("run*")] == ["run.db"]


@pytest.mark.parametrize("sign", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_waits_for_the_replies_that_are_paid_for(server, tmp_path, sign):
    async def behave(seen):
        if len(server.seen) == 20:
            process.send_signal(sign)
        await asyncio.sleep(0.05)

    server.behave = behave
    process = start(tmp_path, server, 200)
    assert process.wait() == 1
    assert process.stderr.read().endswith("run the same command again to resume\n")
    assert len(server.seen) < 200
    server.behave = lambda seen: None
    assert_all_right(resume(tmp_path), 1400)
    assert len(server.seen) == 200


def test_a_second_signal_does_not_wait_and_the_budget_counts_what_it_abandons(server, tmp_path):
    async def behave(seen):
        if len(server.seen) > 3:
            server.complete(seen)
            await asyncio.sleep(600)

    server.behave = behave
    process = start(tmp_path, server, 200, top="budget = {tokens = 8000}")
    while len(server.seen) < 3 + CONCURRENCY:
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    assert any(f"waiting for {CONCURRENCY} requests in flight" in line for line in process.stderr)
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 1
    server.behave = lambda seen: None
    with pytest.raises(agentsim.RunStopped, match="budget"):
        resume(tmp_path)
    assert server.billed <= 8000 and agentsim.open(tmp_path / "run.db").status().unreported.requests == 6


def test_a_full_disk_leaves_a_run_that_resumes(server, tmp_path):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (700_000, 700_000))

    path = write_study(tmp_path, server, 400, backend=f"concurrency = {CONCURRENCY}")
    result = cli("run", path, "-o", tmp_path / "run.db", preexec_fn=small_disk)
    assert (
        result.returncode == 1
        and "free some disk space" in result.stderr
        and "Traceback" not in result.stderr
    )
    assert 0 < len(server.seen) < 400
    assert_all_right(resume(tmp_path), 2800)
    assert len(server.seen) <= 400 + CONCURRENCY


def test_cancelling_an_async_run_stops_it(server, db):
    async def main():
        task = asyncio.create_task(study(server, 300, backend={"concurrency": 2}).arun(db))
        while len(server.seen) < 5:
            await asyncio.sleep(0.005)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    server.behave = lambda seen: asyncio.sleep(0.02)
    asyncio.run(main())
    assert agentsim.open(db).answers().value.count() == 7 * len(server.seen) < 2100


def test_a_second_writer_is_refused_and_a_reader_is_not(server, db):
    release = threading.Event()
    server.behave = lambda seen: (
        asyncio.to_thread(lambda: release.wait() and None) if seen.persona == "p2" else None
    )
    first = threading.Thread(target=study(server).run, args=(db,))
    first.start()
    while len(server.seen) < 3 or agentsim.open(db).answers().value.count() < 14:
        time.sleep(0.01)
    with pytest.raises(InputError, match="another run is writing"):
        study(server).run(db)
    release.set()
    first.join()
    assert_all_right(agentsim.open(db), 21)


def test_a_run_is_extended_without_buying_anything_twice(server, db):
    def samples_bought(**changes):
        server.seen.clear()
        study(server, **changes).run(db)
        return sum(seen.n for seen in server.seen)

    assert samples_bought(count=2) == 2
    assert samples_bought(count=2) == 0
    assert samples_bought(count=2, repeats=3) == 4
    assert samples_bought(count=3, repeats=3) == 3
    assert (
        samples_bought(
            count=3, repeats=3, conditions={"renamed": {}, "honest": {"asking": {"prompt": "antialign"}}}
        )
        == 9
    )
    assert samples_bought(count=1) == 0
    assert_all_right(agentsim.open(db), 3 * 3 * 3 * 7)


def test_pace_budget_endpoint_and_key_name_may_change(server, db, monkeypatch):
    study(server, 1).run(db)
    monkeypatch.setenv("OTHER_KEY", "another-key")
    moved = Server()
    changes = {"concurrency": 2, "timeout": 9, "requests_per_minute": 6000, "api_key_env": "OTHER_KEY"}
    assert_all_right(study(moved, 2, backend=changes, budget={"tokens": 10**6}).run(db), 14)
    moved.close()
    assert [seen.persona for seen in moved.seen] == ["p1"]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"backend": {"model": "other"}}, "backend.model was 'mock' and is now 'other'"),
        ({"backend": {"temperature": 0.2}}, "backend.temperature was unset and is now 0.2"),
        ({"backend": {"extra_body": {"top_k": 5}}}, "backend.extra_body"),
        ({"asking": {"prompt": "antialign"}}, "the prompt's text differs"),
        ({"asking": {"items_per_request": 3}}, "asking.items_per_request was 20 and is now 3"),
        ({"seed": 2}, "seed was 1 and is now 2"),
        ({"instrument": instrument(labels=LABELS[::-1])}, r"wording of test differs \(labels"),
        ({"instrument": instrument(8)}, r"wording of test differs"),
        ({"personas": [Persona("p0", "Someone else.", age=20)]}, "profile of persona 'p0' differs"),
        ({"personas": [Persona("p0", "You are [p0].", age=70)]}, "age of persona 'p0' differs"),
    ],
)
def test_a_change_that_would_mix_unlike_data_is_refused(server, db, change, named):
    before = study(server).run(db).answers()
    with pytest.raises(InputError, match=named):
        study(server, repeats=2, **change).run(db)
    assert len(server.seen) == 3
    assert agentsim.open(db).answers().equals(before)


def test_a_slip_in_the_scoring_key_is_mended_for_free(server, db):
    before = study(server).run(db).scores()["mean"]
    items = [item.model_copy(update={"reverse": True}) for item in instrument().items]
    after = study(server, instrument=instrument(items=items)).run(db).scores()["mean"]
    assert (before + after).tolist() == pytest.approx([7] * 3) and len(server.seen) == 3


def test_a_persona_that_was_too_long_can_be_shortened(server, db):
    server.behave = lambda seen: error(413, "too large") if len(seen.prompt) > 5000 else None
    assert study(server, personas=people(1, 9000)).run(db).status().tallies[0].missing == {"too_long": 7}
    assert_all_right(study(server, 1).run(db), 7)

"""Outages of many minutes, on a clock that runs fast."""

import asyncio
import threading
import time
from types import SimpleNamespace

import pytest
from aiohttp import web
from helpers import assert_all_right, study
from server import DROP, error

import agentsim
from agentsim import RunStopped
from agentsim.engine.sender import Sender


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """Each wait passes at once, and moves the clock as one of four that overlap."""
    clock = SimpleNamespace(skipped=0.0)
    clock.monotonic = lambda: time.monotonic() + clock.skipped
    pause = Sender._pause

    async def skip(sender, seconds):
        clock.skipped += seconds / 4
        await pause(sender, min(seconds, 0.002))

    monkeypatch.setattr(Sender, "_pause", skip)
    for module in ("outage", "sender"):
        monkeypatch.setattr(f"agentsim.engine.{module}.time", clock)
    return clock


FAILURES = {
    "unavailable": lambda: error(503, "loading"),
    "crashing": lambda: error(500, "the runner has stopped"),
    "dropping": lambda: DROP,
    "a gateway's page": lambda: web.Response(status=404, text="<html>Tunnel not found</html>"),
}


@pytest.mark.parametrize("concurrency", [1, 4])
@pytest.mark.parametrize("failure", FAILURES)
def test_a_server_that_has_answered_is_waited_for(server, db, clock, caplog, failure, concurrency):
    server.behave = lambda seen: FAILURES[failure]() if len(server.seen) > 5 and clock.skipped < 900 else None
    budget = {"tokens": 30_000} if concurrency == 1 else None  # which failed tries must not use up
    patient = study(server, 20, backend={"concurrency": concurrency}, budget=budget)
    assert_all_right(patient.run(db), 140)
    assert clock.skipped >= 900
    assert "Last error: the server" in caplog.text and "answers again" in caplog.text


def test_a_restart_is_survived(server, kind, db, clock):
    def restart():
        server.stop()
        while clock.skipped < 40:
            time.sleep(0.01)
        server.start()

    def behave(seen):
        if len(server.seen) == 6:
            restarting.start()
        return asyncio.sleep(0.01)

    restarting, server.behave = threading.Thread(target=restart, daemon=True), behave
    assert_all_right(study(server, 30, kind=kind, backend={"concurrency": 4}).run(db), 210)
    assert clock.skipped >= 40


def test_the_wait_has_an_end(server, db):
    server.behave = lambda seen: error(503, "loading") if len(server.seen) > 5 else None
    with pytest.raises(RunStopped, match="after 2 minutes of waiting.*loading"):
        study(server, 20, backend={"concurrency": 4, "outage_minutes": 2}).run(db)
    assert agentsim.open(db).answers().value.count() == 35


@pytest.mark.parametrize("concurrency", [1, 4])
def test_personas_that_crash_a_working_server_are_no_outage(server, db, clock, concurrency):
    server.behave = lambda seen: (
        error(500, "bad bytes") if seen.persona in ("p2", "p7", "p9", "p19") else None
    )
    with pytest.raises(RunStopped, match="some requests got no reply.*bad bytes"):
        study(server, 20, backend={"concurrency": concurrency}).run(db)
    assert agentsim.open(db).answers().value.count() == 16 * 7 and clock.skipped < 60


def test_a_run_that_must_stop_keeps_the_replies_in_flight(server, db, caplog):
    server.behave = lambda seen: error(402, "Pay up") if seen.persona == "p3" else asyncio.sleep(0.6)
    with pytest.raises(RunStopped, match="quota"):
        study(server, 20, backend={"concurrency": 4}).run(db)
    assert agentsim.open(db).answers().value.count() == 21 and "waiting for 3 requests" in caplog.text

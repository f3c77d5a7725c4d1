"""Collection against an instant loopback server, beside EDSL and QSTN, with every answer checked.

The peers run if PEER_DRIVERS names the folder of their drivers, and EDSL_PYTHON and QSTN_PYTHON
their interpreters. For one half alone: python -m benchmarks.collection beside_peers
"""

import csv
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.request import urlopen

import numpy as np

import agentsim
from benchmarks.measure import AGENTSIM, Cost, measure
from benchmarks.server import LATENCY, truth

ITEMS, PROFILE_CHARACTERS = 57, 1_500
PEERS_PORT = 18801  # their server's own
_SENTENCE = "I mend clocks in a market town, walk to work and ring my sister on Sundays. "


@contextmanager
def serving(port: int, *command: object) -> Iterator[None]:
    process = subprocess.Popen([sys.executable, "-B", *map(str, command)], stdout=subprocess.DEVNULL)
    try:
        while process.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.1)
        yield
    finally:
        process.terminate()
        process.wait()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as holder:
        return holder.getsockname()[1]


def write_study(folder: Path, url: str, kind: str, personas: int, repeats: int, extra: str = "") -> Path:
    with (folder / "people.csv").open("w", newline="") as file:
        profiles = ((n, f"[P{n:04}] {_SENTENCE * 20}"[:PROFILE_CHARACTERS]) for n in range(personas))
        csv.writer(file).writerows([("id", "profile"), *profiles])
    labels = agentsim.Instrument.load("pvq-rr").labels
    texts = [
        f"[I{n:02}] This person would give up a good deal for the sake of matter number {n} here."
        for n in range(ITEMS)
    ]
    (folder / "items.toml").write_text(
        f'name = "bench"\nlabels = {json.dumps(labels)}\nitems = {json.dumps(texts)}'
    )
    model = "hosted_vllm/mock" if kind == "litellm" else "mock"
    (folder / "study.toml").write_text(
        f'instrument = "items.toml"\nrepeats = {repeats}\npersonas = "people.csv"\n'
        f'[backend]\nkind = "{kind}"\nmodel = "{model}"\napi_base = "{url}"\n{extra}'
    )
    return folder / "study.toml"


class Ours:
    def __init__(self, port: int, folder: Path) -> None:
        self._root, self._folder = f"http://127.0.0.1:{port}", folder
        self.run_file = folder / "run.db"
        self.counts: dict[str, float] = {}

    def run(self, mode: str, kind: str, personas: int, repeats: int, extra: str = "") -> Cost:
        self.run_file.unlink(missing_ok=True)
        write_study(self._folder, f"{self._root}/{mode}/v1", kind, personas, repeats, extra)
        cost = self.again()
        with urlopen(f"{self._root}/stats") as response:
            self.counts = json.load(response)
        (part,) = agentsim.open(self.run_file).snapshot().parts
        expected = np.array([[truth(persona, item) for item in range(ITEMS)] for persona in range(personas)])
        if part.values.shape != (personas, repeats, ITEMS) or (part.values != expected[:, None]).any():
            raise RuntimeError("some answer is wrong or missing")
        return cost

    def again(self) -> Cost:
        return measure(*AGENTSIM, "run", self._folder / "study.toml", "-o", self.run_file)

    def characters(self, answers: int) -> str:
        each = {name: self.counts[name] / answers for name in ("prompt", "schema", "reply")}
        return (
            f"characters an answer: {each['prompt']:.1f} of prompt "
            f"({self.counts['cacheable'] / self.counts['sampled']:.0%} "
            f"cacheable), {each['schema']:.1f} of schema, {each['reply']:.1f} of reply"
        )


def peer(name: str, mode: str, personas: int, repeats: int) -> Cost | None:
    drivers, python = os.environ.get("PEER_DRIVERS"), os.environ.get(f"{name}_PYTHON")
    if not drivers or not python:
        return None
    # In memory where there is such a disk, or EDSL waits on its cache.
    with tempfile.TemporaryDirectory(dir="/dev/shm" if Path("/dev/shm").is_dir() else None) as folder:
        driver, url = (
            Path(drivers).absolute() / f"{name.lower()}_driver.py",
            f"http://127.0.0.1:{PEERS_PORT}/v1",
        )
        cost = measure(python, "-B", driver, url, personas, repeats, mode, folder=Path(folder), STATE=folder)
    if f'"right": {personas * repeats * ITEMS}' not in cost.output:
        raise RuntimeError(f"{name} lost answers:\n{cost.output[-1000:]}")
    print(f"{name}, {mode}, {personas:,} x {ITEMS} x {repeats}: {cost}", flush=True)
    return cost


def show(title: str, cost: Cost, rival: Cost | None = None, more: str = "") -> None:
    ratio = f"; {rival.cpu / cost.cpu:.1f} times less CPU than the peer" if rival else ""
    print(f"{title}: {cost}{ratio}{f'; {more}' if more else ''}", flush=True)


def beside_peers(ours: Ours) -> None:
    # The peers send each repeat alone, so here too each request carries one answer.
    qstn = peer("QSTN", "item", 200, 2)
    show(
        "One item a request",
        ours.run("n", "openai-compatible", 200, 2, "max_n = 1\n[asking]\nitems_per_request = 1"),
        qstn,
    )

    # Each in its best mode at a tenth of the size, and then the faster one in full.
    trials = {
        own: cost.cpu
        for own in (("QSTN", "batterylean"), ("EDSL", "matrix"))
        if (cost := peer(*own, 148, 10))
    }
    faster = peer(*min(trials, key=trials.get), 1_480, 10) if trials else None
    answers = 1_480 * ITEMS * 10
    show("1,480 x 57 x 10, LiteLLM", ours.run("n", "litellm", 1_480, 10), faster, ours.characters(answers))
    show("1,480 x 57 x 10, openai-compatible", ours.run("n", "openai-compatible", 1_480, 10), faster)
    show(
        "The same without n",
        ours.run("single", "openai-compatible", 1_480, 10),
        faster,
        ours.characters(answers),
    )
    one_sheet = ours.run("single", "litellm", 1_480, 10, "[asking]\nitems_per_request = 57")
    show("LiteLLM, one sheet, without n", one_sheet, faster, ours.characters(answers))

    show("agentsim --help", measure(*AGENTSIM, "--help"))
    show("import agentsim", measure(sys.executable, "-c", "import agentsim"))


def at_scale(ours: Ours) -> None:
    slow = ours.run("slow", "openai-compatible", 5_000, 1, "concurrency = 256")
    ideal, busy = ours.counts["requests"] * LATENCY / 256, ours.counts["last"] - ours.counts["first"]
    show(
        "200 ms latency, concurrency 256",
        slow,
        more=f"{ideal / slow.wall:.0%} of the ideal rate, or {ideal / busy:.0%} once started",
    )

    for personas in (10_000, 100_000):
        show(f"{personas:,} x 57", ours.run("n", "openai-compatible", personas, 1))
    show("  its status", measure(*AGENTSIM, "status", ours.run_file))
    show("  run again, with nothing to ask", ours.again())
    show("  export to CSV", measure(*AGENTSIM, "export", ours.run_file, ours.run_file.with_suffix(".csv")))


JOBS = {job.__name__: job for job in (beside_peers, at_scale)}


def main(*names: str) -> None:
    port = free_port()
    with ExitStack() as stack:
        ours = Ours(port, Path(stack.enter_context(tempfile.TemporaryDirectory())))
        stack.enter_context(serving(port, "-m", "benchmarks.server", port))
        if drivers := os.environ.get("PEER_DRIVERS"):
            stack.enter_context(serving(PEERS_PORT, Path(drivers) / "mock.py"))
        for name in names or JOBS:
            JOBS[name](ours)


if __name__ == "__main__":
    main(*sys.argv[1:])

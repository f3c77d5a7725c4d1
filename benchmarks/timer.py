"""Doing each job twice in the current folder: as a command, and as a call from Python."""

import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import tomlkit

import agentsim
from benchmarks.kernels import timed
from benchmarks.measure import AGENTSIM, measure
from benchmarks.respondent import reply


class Timer:
    """`rows` has each job's CPU seconds, and the command's peak memory."""

    def __init__(self, url: str) -> None:
        self.backend = {"kind": "openai-compatible", "model": "mock", "api_base": url}
        self.rows: dict[str, dict[str, float]] = {}

    def time(self, title: str, arguments: list[str], call: Callable[[], object]) -> None:
        cost = measure(*AGENTSIM, *arguments)
        self.rows[title] = {"command": cost.cpu, "Python": timed(call)[0], "MB": cost.megabytes}
        print(f"{title}: {cost}; {self.rows[title]['Python']:.2f} s in Python", file=sys.stderr, flush=True)

    def run(self, name: str, **keys: Any) -> None:
        """The command asks the server and writes NAME.db. From Python, the backend is a function."""
        Path(f"{name}.toml").write_text(tomlkit.dumps(keys | {"backend": self.backend}))
        self.time(
            f"run, {name}",
            ["run", f"{name}.toml", "-o", f"{name}.db"],
            lambda: agentsim.Study(**keys, backend=reply).run(f"{name}-2.db", progress=False),
        )
        for path in (f"{name}.db", f"{name}-2.db"):
            for tally in agentsim.open(path).status().tallies:
                if tally.answered + tally.missing["not_shown"] + tally.missing["declined"] < tally.expected:
                    raise RuntimeError(f"some answer in {path} is missing: {tally.missing}")

    def plan(self, name: str) -> None:
        """Of a study that `run` has written."""
        study = f"{name}.toml"
        self.time(f"plan, {name}", ["plan", study], lambda: str(agentsim.Study.load(study).plan()))

    def import_answers(self, name: str, instrument: str) -> None:
        self.time(
            f"import, {name}",
            ["import", f"{name}.csv", "--instrument", instrument, "-o", f"{name}.db"],
            lambda: agentsim.import_answers(f"{name}.csv", instrument, f"{name}-2.db"),
        )

    def analyze(self, name: str, analysis: str, **options: Any) -> None:
        self.time(
            " ".join([f"{analysis}, {name}", *options]),
            ["analyze", f"{name}.db", analysis, *_settings(options)],
            lambda: str(agentsim.open(f"{name}.db").analyze(analysis, **options)),
        )

    def report(self, name: str, human: str | None = None) -> None:
        self.time(
            f"report, {name}",
            ["report", f"{name}.db", "-o", f"{name}.html", *(["--human", human] if human else [])],
            lambda: agentsim.open(f"{name}.db").report(f"{name}.html", human),
        )


def _settings(options: Mapping[str, Any], prefix: str = "") -> list[str]:
    arguments = []
    for key, value in options.items():
        if isinstance(value, Mapping):
            arguments += _settings(value, f"{prefix}{key}.")
        else:
            arguments += ["--set", f"{prefix}{key}={value}"]
    return arguments

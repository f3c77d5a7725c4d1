"""A poll of mixed kinds against an instant loopback server, with every answer checked.

EDSL runs beside it if EDSL_PYTHON names an interpreter that has it. python -m benchmarks.poll [PERSONAS]
"""

import csv
import json
import os
import sys
import tempfile
from pathlib import Path

import agentsim
from benchmarks.collection import free_port, serving, show
from benchmarks.measure import AGENTSIM, Cost, measure
from benchmarks.poll_items import AGREE, AREAS, KINDS, TEXTS, profile, right_answer

_KEYS = {"rating": {"labels": AGREE}, "number": {"range": [0, 100]}, "text": {}}


def write_study(folder: Path, url: str, personas: int, extra: str) -> None:
    with (folder / "people.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("id", "profile"), *((n, profile(n)) for n in range(personas))])
    lines = ['personas = "people.csv"', extra, "[backend]", 'kind = "openai-compatible"', 'model = "mock"']
    lines += [f'api_base = "{url}"', "[instrument]", 'name = "poll"']
    for number, (kind, text) in enumerate(zip(KINDS, TEXTS, strict=True)):
        keys = {"id": f"q{number}", "kind": kind, "text": text, **_KEYS.get(kind, {"labels": AREAS})}
        lines += ["[[instrument.items]]", *(f"{key} = {json.dumps(value)}" for key, value in keys.items())]
    (folder / "study.toml").write_text("\n".join(lines))


def right_columns(persona: int) -> list[object]:
    columns: list[object] = []
    options = range(1, len(AREAS) + 1)
    for number, kind in enumerate(KINDS):
        answer = right_answer(persona, number)
        if not isinstance(answer, list):
            columns.append(answer)
        elif kind == "multi":
            columns += [option in answer for option in options]
        else:
            columns += [answer.index(option) + 1 for option in options] if kind == "rank" else answer
    return columns


def ours(url: str, personas: int, extra: str = "") -> Cost:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_study(folder, url, personas, extra)
        cost = measure(*AGENTSIM, "run", folder / "study.toml", "-o", folder / "run.db")
        answers = agentsim.open(folder / "run.db").answers()
    stored = answers.value.astype(object).where(answers.value.notna(), answers.text).tolist()
    if stored != [value for persona in range(personas) for value in right_columns(persona)]:
        raise RuntimeError("some answer is wrong or missing")
    return cost


def edsl(url: str, personas: int) -> Cost | None:
    if not (python := os.environ.get("EDSL_PYTHON")):
        return None
    # In memory where there is such a disk, or EDSL waits on its cache.
    with tempfile.TemporaryDirectory(dir="/dev/shm" if Path("/dev/shm").is_dir() else None) as folder:
        cost = measure(
            python, Path(__file__).with_name("poll_in_edsl.py"), url, personas, folder=Path(folder)
        )
    if f"{personas * len(KINDS)} right" not in cost.output.splitlines():
        raise RuntimeError(f"EDSL lost answers:\n{cost.output[-1000:]}")
    show(f"EDSL, {personas:,} x {len(KINDS)}", cost)
    return cost


def main(personas: int = 500) -> None:
    port = free_port()
    with serving(port, "-m", "benchmarks.server", port):
        url = f"http://127.0.0.1:{port}/poll/v1"
        rival = edsl(f"http://127.0.0.1:{port}/poll-in-edsl/v1", personas)
        show(f"Mixed poll, {personas:,} x {len(KINDS)}", ours(url, personas), rival)
        show("  one item a request", ours(url, personas, "asking.items_per_request = 1"), rival)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

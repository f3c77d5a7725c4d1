"""Groups that talk on a loopback server: concurrency, memory, and what a prefix cache could serve.

The server is this module too: python -m benchmarks.discussion PORT
"""

import asyncio
import csv
import json
import re
import sys
import tempfile
import time
import zlib
from collections import Counter
from os.path import commonprefix
from pathlib import Path
from urllib.request import urlopen

from aiohttp import web

import agentsim
from benchmarks.collection import free_port, serving
from benchmarks.measure import AGENTSIM, measure

SIZE, ROUNDS, CONCURRENCY = 6, 3, 64
LATENCY = 0.4  # on average: each reply takes from half of it to one and a half times
PROFILE_CHARACTERS, TURN_CHARACTERS = 1_500, 300
_SAMPLED = 300  # personas, whose prompts are compared
_SENTENCE = "I mend clocks in a market town, walk to work and ring my sister on Sundays. "


def serve(port: int) -> None:
    counts: Counter[str] = Counter()
    earlier: dict[str, str] = {}

    async def chat(request: web.Request) -> web.Response:
        started, messages = time.monotonic(), (await request.json())["messages"]
        prompt = "".join(message["content"] for message in messages)
        persona, text = re.search(r"\[P(\d+)\]", prompt)[1], "1"
        if "Options:" not in messages[-1]["content"]:
            text = f"{zlib.crc32(prompt.encode())}. {_SENTENCE * 20}"[:TURN_CHARACTERS]
            counts.setdefault("first", started)
            await asyncio.sleep(LATENCY * (0.5 + zlib.crc32(text.encode()) / 2**32))
            counts.update(turns=1, busy=time.monotonic() - started)
            counts["last"] = time.monotonic()
            if int(persona) < _SAMPLED:
                shared = len(commonprefix([earlier.get(persona, ""), prompt]))
                counts.update(sent=len(prompt), shared=shared, later=len(prompt) if persona in earlier else 0)
                earlier[persona] = prompt + text  # a server's cache holds its reply too
        choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        return web.json_response({"model": "mock", "choices": [choice]})

    async def stats(request: web.Request) -> web.Response:
        response = web.json_response(counts)
        counts.clear()
        earlier.clear()
        return response

    app = web.Application()
    app.add_routes([web.post("/v1/chat/completions", chat), web.get("/stats", stats)])
    web.run_app(app, host="127.0.0.1", port=port, access_log=None, backlog=2048, print=None)


def write_study(folder: Path, url: str, groups: int) -> Path:
    with (folder / "people.csv").open("w", newline="") as file:
        profiles = ((n, f"[P{n}] {_SENTENCE * 20}"[:PROFILE_CHARACTERS]) for n in range(groups * SIZE))
        csv.writer(file).writerows([("id", "profile"), *profiles])
    (folder / "study.toml").write_text(
        'instrument = {name = "poll", labels = ["No", "Yes"], items = ["Close the centre?"]}\n'
        'personas = "people.csv"\n'
        f'discussion = {{topic = "Close the centre to cars?", size = {SIZE}, rounds = {ROUNDS}}}\n'
        f'[backend]\nkind = "openai-compatible"\nmodel = "mock"\napi_base = "{url}/v1"\n'
        f"concurrency = {CONCURRENCY}"
    )
    return folder / "study.toml"


def main() -> None:
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    with tempfile.TemporaryDirectory() as name, serving(port, "-m", "benchmarks.discussion", port):
        for groups in (100, 1_000):
            run = Path(name) / f"{groups}.db"
            cost = measure(*AGENTSIM, "run", write_study(Path(name), url, groups), "-o", run)
            with urlopen(f"{url}/stats") as response:
                counts = json.load(response)
            if not agentsim.open(run).turns().text.count() == counts["turns"] == groups * SIZE * ROUNDS:
                raise RuntimeError("some turn is missing, or was asked twice")
            full = counts["busy"] / (counts["last"] - counts["first"]) / CONCURRENCY
            print(
                f"{groups:,} groups of {SIZE}, {ROUNDS} rounds: {cost}; concurrency {full:.0%} full; "
                f"{counts['shared'] / counts['sent']:.0%} of the turns' prompts cacheable, and "
                f"{counts['shared'] / counts['later']:.0%} after the first round",
                flush=True,
            )


if __name__ == "__main__":
    serve(int(sys.argv[1]))

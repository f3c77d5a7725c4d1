"""A stand-in for a model, which gives a valid answer to any built-in prompt.

It is a backend as it stands, and a chat server too: python -m benchmarks.respondent PORT
"""

import json
import random
import re
import sys
import zlib
from typing import Any

from aiohttp import web

_OPTION = re.compile(r"^(\d+)(?: = .+)?$", re.M)
_ITEM = re.compile(r"^(\d+)\. (.+)$", re.M)
_RANGE = re.compile(r"number from (\d+) to (\d+)")
_WORDS = "I mend clocks in a market town, so I would rather keep the buses running than build a car park."
_noise = random.Random(0)


def reply(messages: list[dict[str, str]]) -> str:
    profile, prompt = messages[0]["content"], messages[-1]["content"]
    if "Reply with" not in prompt or "a few sentences" in prompt:
        return _WORDS
    options = [int(number) for number in _OPTION.findall(prompt)]
    items = _ITEM.findall(prompt.rpartition("Reply with")[2])
    answers = {key: _answer(profile, prompt, text, options) for key, text in items}
    return json.dumps(answers if len(answers) > 1 else answers["1"])


def _answer(profile: str, prompt: str, text: str, options: list[int]) -> int | list[int]:
    if ends := _RANGE.search(prompt):
        return _noise.randint(int(ends[1]), int(ends[2]))
    if "Choose all" in prompt:
        return _noise.sample(options[:-1], 2)
    if "Rank all" in prompt:
        return _noise.sample(options, len(options))
    if "Divide 100" in prompt:
        tens = _noise.choices(options, k=10)
        return [10 * tens.count(option) for option in options]
    # The persona, the wording and chance each have a say, so that an analysis has something to find.
    place = (_lean(profile) + _lean(text) + _noise.random()) / 3
    return options[int(place * len(options))]


def _lean(text: str) -> float:
    return zlib.crc32(text.encode()) / 2**32


async def _chat(request: web.Request) -> web.Response:
    body: dict[str, Any] = await request.json()
    choices = [
        {"message": {"role": "assistant", "content": reply(body["messages"])}, "finish_reason": "stop"}
        for _ in range(body.get("n", 1))
    ]
    return web.json_response({"model": "mock", "choices": choices})


if __name__ == "__main__":
    app = web.Application()
    app.add_routes([web.post("/v1/chat/completions", _chat)])
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), access_log=None, backlog=2048, print=None)

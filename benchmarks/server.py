"""An instant chat server that knows each right answer: python -m benchmarks.server PORT

Under /n it honours n, under /single it ignores n, and under /slow it waits 200 ms. Under /poll and
/poll-in-edsl it answers the mixed poll, in the form that each asks for.
GET /stats gives the counts since it was last asked.
"""

import asyncio
import json
import re
import sys
import time
import zlib
from collections import Counter
from os.path import commonprefix

from aiohttp import web

from benchmarks.poll_items import AGREE, AREAS, KINDS, right_answer

LATENCY = 0.2
counts: Counter[str] = Counter()
last_prompts: dict[int, list[str]] = {}


def truth(persona: int, item: int) -> int:
    return zlib.crc32(f"{persona}/{item}".encode()) % 6 + 1


def sheet_reply(persona: int, prompt: str) -> str:
    answers = {
        key: truth(persona, int(item)) for key, item in re.findall(r"^(\d+)\. \[I(\d+)\]", prompt, re.M)
    }
    return json.dumps(answers) if len(answers) > 1 else str(answers["1"])


def poll_reply(persona: int, prompt: str) -> str:
    items = re.findall(r"^(\d+)\. \[Q(\d+)\]", prompt, re.M)
    answers = {key: right_answer(persona, int(item)) for key, item in items}
    return json.dumps(answers) if len(answers) > 1 else str(answers["1"])


def edsl_reply(persona: int, prompt: str) -> str:
    """EDSL asks one question at a time, and for labels or, in a ranking, for numbers from 0."""
    item = int(re.search(r"\[Q(\d+)\]", prompt)[1])
    kind, answer = KINDS[item], right_answer(persona, item)
    if kind in ("rating", "choice"):
        return (AGREE if kind == "rating" else AREAS)[answer - 1]
    if kind == "rank":
        return json.dumps([option - 1 for option in answer])
    return json.dumps([AREAS[option - 1] for option in answer]) if kind == "multi" else str(answer)


async def chat(request: web.Request) -> web.Response:
    counts.setdefault("first", time.time())
    body, mode = await request.json(), request.match_info["mode"]
    contents = (message["content"] for message in body["messages"])
    prompt = "".join(own if isinstance(own, str) else own[0]["text"] for own in contents)
    persona = int(re.search(r"\[P(\d+)\]", prompt)[1])
    text = {"poll": poll_reply, "poll-in-edsl": edsl_reply}.get(mode, sheet_reply)(persona, prompt)
    n = 1 if mode == "single" else body.get("n", 1)
    if persona < 20:  # a sample is enough for the share that a prefix cache could serve
        earlier = last_prompts.setdefault(persona, [])
        shared = prompt if prompt in earlier else commonprefix([prompt, *earlier[-1:]]) if earlier else ""
        counts.update(sampled=len(prompt), cacheable=len(shared))
        earlier.append(prompt)
    schema = len(json.dumps(body["response_format"])) if "response_format" in body else 0
    counts.update(requests=1, prompt=len(prompt), schema=schema, reply=n * len(text))
    if mode == "slow":
        await asyncio.sleep(LATENCY)
    counts["last"] = time.time()
    choices = [
        {"index": i, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        for i in range(n)
    ]
    usage = {"prompt_tokens": len(prompt) // 4, "completion_tokens": n * len(text) // 4}
    usage["total_tokens"] = sum(usage.values())
    return web.json_response(
        {
            "id": "x",
            "object": "chat.completion",
            "created": 1,
            "model": "mock",
            "choices": choices,
            "usage": usage,
        }
    )


async def stats(request: web.Request) -> web.Response:
    response = web.json_response(counts)
    counts.clear()
    last_prompts.clear()
    return response


if __name__ == "__main__":
    app = web.Application()
    app.add_routes([web.post("/{mode}/v1/chat/completions", chat), web.get("/stats", stats)])
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), access_log=None, backlog=2048, print=None)

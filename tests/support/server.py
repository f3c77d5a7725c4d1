"""A chat server on loopback that knows the right answer for every persona and item."""

import asyncio
import inspect
import json
import re
import threading
import time
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field

from aiohttp import web

LABELS = [
    "Not like me at all",
    "Not like me",
    "A little like me",
    "Moderately like me",
    "Like me",
    "Very much like me",
]


def truth(persona, text, options=6):
    return zlib.crc32(f"{persona}/{text}".encode()) % options + 1


def _text(content):
    if isinstance(content, str):
        return content
    return "".join(part.get("text", "") for part in content)


@dataclass
class Seen:
    """One request. A persona is recognised by a mark such as [p7] in its profile."""

    body: dict
    headers: Mapping
    prompt: str
    question: str
    time: float = field(default_factory=time.monotonic)

    @property
    def persona(self):
        mark = re.search(r"\[(p\d+)\]", self.prompt)
        return mark[1] if mark else None

    @property
    def items(self):
        return dict(re.findall(r"^(\d+)\. (.+)$", self.question, re.M))

    @property
    def labels(self):
        return re.findall(r"^\d+ = (.+)$", self.question, re.M)

    @property
    def n(self):
        return self.body.get("n", 1)

    def answers(self):
        """The right option numbers as shown: by meaning, where the labels are the usual ones."""
        labels = self.labels
        values = {key: truth(self.persona, text, len(labels)) for key, text in self.items.items()}
        if sorted(labels) == sorted(LABELS):
            return {key: labels.index(LABELS[value - 1]) + 1 for key, value in values.items()}
        return values

    def right(self):
        answers = self.answers()
        return json.dumps(answers) if len(answers) != 1 else str(answers["1"])


def error(status, message="mock failure", headers=None, **fields):
    return web.json_response({"error": {"message": message, **fields}}, status=status, headers=headers)


DROP = object()


class Server:
    """`behave(seen)` may give a response, DROP, a reply, a (reply, finish) pair, or a list of replies.

    None stands for the right answers.
    """

    def __init__(self):
        self.seen = []
        self.behave = lambda seen: None
        self.model = "mock-1"
        self.reasoning_tokens = 0
        self.reports_usage = True
        self.tokens = None
        self.billed = 0
        self.active = self.peak = 0
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.app = web.Application(client_max_size=2**26)
        self.app.router.add_route("*", "/{path:.*}", self._handle)
        self.routes = {}
        self._port = 0
        self.start()
        self.root = f"http://127.0.0.1:{self._port}"
        self.url = f"{self.root}/v1"

    def _wait(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def start(self):
        self._runner = web.AppRunner(self.app, access_log=None, shutdown_timeout=0.01)
        self._wait(self._runner.setup())
        self._wait(web.TCPSite(self._runner, "127.0.0.1", self._port, backlog=2048).start())
        self._port = self._runner.addresses[0][1]

    def stop(self):
        """Until `start`, which listens at the same port."""
        self._wait(self._runner.cleanup())

    def close(self):
        if self._loop.is_running():
            self.stop()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def backend(self, kind="openai-compatible", **more):
        model = "mock" if kind == "openai-compatible" else "hosted_vllm/mock"
        # A request that is lost is sent again long before the usual five minutes.
        return {"kind": kind, "model": model, "api_base": self.url, "timeout": 45, **more}

    async def _handle(self, request):
        for pattern, route in self.routes.items():
            if re.fullmatch(pattern, request.path):
                return await route(request)
        shape = next((shape for end, shape in _SHAPES.items() if request.path.endswith(end)), None)
        if shape is None:
            return error(404, "no such path")
        body = await request.json()
        parts = [body.get("system", ""), body.get("system_instruction", {}).get("parts", "")]
        parts += [
            message.get("content") or message["parts"] for message in body.get("messages") or body["contents"]
        ]
        seen = Seen(body, request.headers.copy(), "\n".join(map(_text, parts)).strip(), _text(parts[-1]))
        self.seen.append(seen)
        self.active += 1
        self.peak = max(self.peak, self.active)
        try:
            outcome = self.behave(seen)
            outcome = await outcome if inspect.isawaitable(outcome) else outcome
        finally:
            self.active -= 1
        if outcome is DROP:
            request.transport.abort()
            return web.Response()
        if isinstance(outcome, web.StreamResponse):
            return outcome
        completion = shape(self, *self.complete(seen, outcome))
        if body.get("logprobs") and self.tokens:
            completion["choices"][0]["logprobs"] = {
                "content": self.tokens(seen, completion["choices"][0]["message"]["content"])
            }
        return web.json_response(completion)

    def complete(self, seen, outcome=None):
        """Replies and usage, as from a model that reasons first and keeps to max_tokens."""
        replies, written = [], 0
        for one in outcome if isinstance(outcome, list) else [outcome] * seen.n:
            text, finish = one if isinstance(one, tuple) else (seen.right() if one is None else one, "stop")
            tokens = self.reasoning_tokens + len(text or "") // 4 + 1
            if tokens > (
                cap := seen.body.get("max_tokens") or seen.body.get("max_completion_tokens", tokens)
            ):
                text, finish, tokens = (text[: max(0, 4 * (cap - self.reasoning_tokens))], "length", cap)
            replies.append((text, finish))
            written += tokens
        sent = len(seen.prompt) // 4 + 1
        self.billed += sent + written
        return replies, sent, written


def openai_shape(server, replies, sent, written):
    choices = [
        {"index": index, "message": {"role": "assistant", "content": text}, "finish_reason": finish}
        for index, (text, finish) in enumerate(replies)
    ]
    usage = {
        "prompt_tokens": sent,
        "completion_tokens": written,
        "total_tokens": sent + written,
        "completion_tokens_details": {
            "reasoning_tokens": min(written, server.reasoning_tokens * len(replies))
        },
    }
    completion = {
        "id": "x",
        "object": "chat.completion",
        "created": 1,
        "model": server.model,
        "choices": choices,
    }
    return completion | ({"usage": usage} if server.reports_usage else {})


def _anthropic(server, replies, sent, written):
    return {
        "id": "x",
        "type": "message",
        "role": "assistant",
        "model": server.model,
        "content": [{"type": "text", "text": replies[0][0]}],
        "stop_reason": "end_turn",
        "usage": {"input_tokens": sent, "output_tokens": written},
    }


def _gemini(server, replies, sent, written):
    content = {"role": "model", "parts": [{"text": replies[0][0]}]}
    usage = {"promptTokenCount": sent, "candidatesTokenCount": written, "totalTokenCount": sent + written}
    return {"candidates": [{"content": content, "finishReason": "STOP"}], "usageMetadata": usage}


def _ollama(server, replies, sent, written):
    message = {"role": "assistant", "content": replies[0][0]}
    return {
        "model": server.model,
        "message": message,
        "done": True,
        "prompt_eval_count": sent,
        "eval_count": written,
    }


_SHAPES = {
    "/chat/completions": openai_shape,
    "/v1/messages": _anthropic,
    ":generateContent": _gemini,
    "/api/chat": _ollama,
}

"""Providers' batch APIs, through LiteLLM: half the price, and up to a day's wait.

A batch's id is stored before it is polled. A later run plans the same calls, finds them there and
collects their results instead of sending them again. Once a provider has said that its queue is full,
batches are made smaller and go one at a time.
"""

import asyncio
import json
import logging
import math
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Protocol

from agentsim.backends.base import Price
from agentsim.backends.chat_api import reply_of
from agentsim.backends.faults import Fault, FaultKind, fault_of
from agentsim.backends.settings import BackendSettings
from agentsim.backends.via_litellm import LiteLLMSettings, Route, fault_of_error
from agentsim.errors import InputError, RunStopped
from agentsim.model.calls import CHARACTERS_PER_TOKEN, Call, Reply

log = logging.getLogger(__name__)

_PROVIDERS = ("openai", "azure", "hosted_vllm")
# OpenAI takes 50,000 requests and 200 MB in a file.
_CALLS, _FILE_BYTES, _OPEN_BATCHES = 10_000, 180 * 10**6, 10
_PATH = "/v1/chat/completions"
_ENDED = ("completed", "expired", "cancelled", "failed")
_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.25, 60
_FAILED_POLLS = 25  # about a quarter of an hour
# Tokens are only estimated here, so a batch is given this share of the limit that the provider names.
_SHARE_OF_THE_QUEUE = 0.8
# Or LiteLLM downloads a finished batch's results for itself too, to log their cost.
_UNLOGGED = {"batch_ignore_default_logging": True}
_QUEUE_LIMIT = re.compile(r"limit(?::| of) (\d[\d,]*)([km]?)", re.I)


class _QueueIsFull(Exception):
    pass


class Journal(Protocol):
    """Which batch holds which call, by the call's first key. Changes are committed at once."""

    def batch_of(self, key: bytes) -> str | None: ...

    def open_batch(self, batch: str, calls: Sequence[Call]) -> None: ...

    def forget_batched(self, keys: Sequence[bytes]) -> None: ...

    def forget_batch(self, batch: str) -> None: ...


class Batches:
    journal: Journal

    def __init__(self, settings: BackendSettings) -> None:
        route = Route(settings) if isinstance(settings, LiteLLMSettings) else None
        if route is None or route.provider not in _PROVIDERS:
            raise InputError(
                f"batches need kind 'litellm' and a model of {', '.join(_PROVIDERS)}; leave "
                f"out --batch for {settings.model}"
            )
        self._route, abilities = route, route.abilities()
        price = abilities.price and Price(input=abilities.price.input / 2, output=abilities.price.output / 2)
        self.abilities = replace(
            abilities, batch=_CALLS, concurrency=_OPEN_BATCHES, price=price, outlives_run=True
        )
        self._connection = route.connection() | {"custom_llm_provider": route.provider}
        # LiteLLM makes a client for each of these calls and drops it. If one still had a connection, the
        # garbage collector would close that twice, the second time after its descriptor had gone to another
        # request. That request's reply would never be read, and would be bought again.
        self._connection["extra_headers"] = route.settings.secret_headers() | {"Connection": "close"}
        self._redact = route.redactor()
        if route.settings.extra_body_env:
            raise InputError(
                "the provider keeps a batch's file, keys and all; leave out --batch or extra_body_env"
            )
        self._queue_tokens = math.inf
        self._open = 0
        self._submissions: set[asyncio.Task[None]] = set()

    async def generate(self, calls: Sequence[Call]) -> list[Reply]:
        """The replies of one batch, or of those that are open. Other calls get none, and so come again."""
        served = [call for call in calls if self.journal.batch_of(call.keys[0])]
        is_new = not served
        while is_new and self._open and self._queue_tokens < math.inf:
            await asyncio.sleep(_FIRST_POLL_SECONDS)
        is_alone = not self._open
        results: dict[str, Any] = {}
        self._open += 1
        try:
            if is_new:
                served = await self._submit_some(calls)
            elif len(served) < len(calls) and self._queue_tokens == math.inf:
                served += await self._submit_some([c for c in calls if not self.journal.batch_of(c.keys[0])])
            for batch in dict.fromkeys(self.journal.batch_of(call.keys[0]) for call in served):
                results |= await self._results(str(batch))
        except _QueueIsFull as refusal:
            self._make_smaller(served, str(refusal), is_alone and is_new)
            served = []
        finally:
            self._open -= 1
        replies = {call.keys[0]: self._reply(call, results) for call in served}
        self.journal.forget_batched([key for key, reply in replies.items() if reply.problem])
        return [replies.get(call.keys[0]) or Reply([]) for call in calls]

    def _make_smaller(self, refused: Sequence[Call], complaint: str, was_alone: bool) -> None:
        if was_alone and len(refused) == 1:
            raise RunStopped(
                f"the provider's queue has no room for even one request ({complaint}); run again when the "
                "account's other batches have ended"
            )
        tokens = sum(map(_queued_tokens, refused))
        room = tokens / 2 if was_alone else tokens
        if limit := _QUEUE_LIMIT.search(complaint):
            named = int(limit[1].replace(",", "")) * {"": 1, "k": 10**3, "m": 10**6}[limit[2].lower()]
            if _SHARE_OF_THE_QUEUE * named < tokens or not was_alone:
                room = _SHARE_OF_THE_QUEUE * named
        self._queue_tokens = min(self._queue_tokens, room)
        log.warning(
            "The provider's queue is full, so batches of about %s tokens now go one at a time.",
            f"{self._queue_tokens:,.0f}",
        )

    async def _submit_some(self, calls: Sequence[Call]) -> list[Call]:
        """Submit as many as fit in a file and in the queue."""
        lines: list[bytes] = []
        size = tokens = 0
        for call in calls:
            tokens += _queued_tokens(call)
            if lines and (size > _FILE_BYTES or tokens > self._queue_tokens):
                break
            line = {"custom_id": call.keys[0].hex(), "method": "POST", "url": _PATH, "body": self._body(call)}
            lines.append(json.dumps(line).encode())
            size += len(lines[-1])
        own = list(calls[: len(lines)])
        # It goes on when the run stops: a batch that is created but not recorded would be paid for twice.
        submission = asyncio.create_task(self._submit(b"\n".join(lines), own))
        self._submissions.add(submission)
        submission.add_done_callback(self._submissions.discard)
        await asyncio.shield(submission)
        return own

    def _body(self, call: Call) -> dict[str, Any]:
        body = self._route.dialect.body(call)
        messages, _ = body.pop("messages"), body.pop("model")
        route = self._route
        mapped = route.litellm.utils.get_optional_params(
            model=route.name, custom_llm_provider=route.provider, **body
        )
        sent = {
            key: value for key, value in mapped.items() if key not in ("extra_body", "stream", "max_retries")
        }
        return {"model": route.name, "messages": messages, **sent, **route.dialect.extras(call)}

    async def _api(self, name: str, **arguments: Any) -> Any:
        import openai

        try:
            return await getattr(self._route.litellm, name)(**arguments, **self._connection)
        except openai.APIError as error:
            fault = fault_of_error(error, self._redact)
        raise fault

    async def _submit(self, lines: bytes, calls: list[Call]) -> None:
        try:
            file = await self._api("acreate_file", file=("agentsim.jsonl", lines), purpose="batch")
            batch = await self._api(
                "acreate_batch", input_file_id=file.id, endpoint=_PATH, completion_window="24h"
            )
        except Fault as fault:
            # Not retried: the provider may have created it all the same.
            raise RunStopped(
                f"the batch could not be created: {fault}; check the provider's list of "
                "batches, then run again"
            ) from None
        self.journal.open_batch(batch.id, calls)
        log.warning(
            "Batch %s holds %s requests. You may stop now, and run again later to collect it.",
            batch.id,
            f"{len(calls):,}",
        )

    async def _results(self, name: str) -> dict[str, Any]:
        """Lines by their id, from both files. Even an expired batch has those that were done."""
        wait, failures = _FIRST_POLL_SECONDS, 0
        while True:
            try:
                batch = await self._api("aretrieve_batch", batch_id=name, litellm_metadata=dict(_UNLOGGED))
                if batch.status in _ENDED:
                    files = filter(None, (batch.error_file_id, batch.output_file_id))
                    contents = [(await self._api("afile_content", file_id=file)).content for file in files]
                    lines = [
                        json.loads(line)
                        for content in contents
                        for line in content.splitlines()
                        if line.strip()
                    ]
                    break
                failures = 0
            except (Fault, ValueError) as error:
                failures += 1
                kind = error.kind if isinstance(error, Fault) else FaultKind.SERVER
                if kind is FaultKind.NOT_FOUND:
                    self.journal.forget_batch(name)
                    raise RunStopped(
                        f"the provider no longer has batch {name}; run again to send its requests anew"
                    ) from None
                if kind is FaultKind.KEY or failures == _FAILED_POLLS:
                    raise RunStopped(
                        f"batch {name} could not be fetched: {error}; run again to collect it"
                    ) from None
            await asyncio.sleep(wait)
            wait = min(1.5 * wait, _LONGEST_POLL_SECONDS)
        if batch.status == "failed" and not lines:
            self.journal.forget_batch(name)
            errors = (batch.errors and batch.errors.data) or []
            causes = self._redact("; ".join(str(error.message) for error in errors[:3]))
            if any(error.code in ("token_limit_exceeded", "request_limit_exceeded") for error in errors):
                raise _QueueIsFull(causes)
            raise RunStopped(f"the provider refused batch {name}: {causes}; mend that, then run again")
        return {line["custom_id"]: line for line in lines}

    def _reply(self, call: Call, results: dict[str, Any]) -> Reply:
        line = results.get(call.keys[0].hex(), {})
        response = line.get("response") or {}
        try:
            if response.get("status_code") != 200:
                cause = response.get("body") or line.get("error") or "its batch ended without it"
                raise fault_of(response.get("status_code") or 500, self._redact(str(cause)), {})
            reply = reply_of(response["body"], self._body(call), call, self._redact)
        except Fault as fault:
            if fault.is_final:
                return Reply.of_failure(call, fault.kind.value, fault.message)
            return Reply([], problem=str(fault), is_rejected=fault.kind is FaultKind.REJECTED)
        reply.parameters["batch"] = True
        return reply

    async def close(self) -> None:
        """Open batches go on at the provider."""
        await asyncio.gather(*self._submissions, return_exceptions=True)


def _queued_tokens(call: Call) -> int:
    return call.request.characters // CHARACTERS_PER_TOKEN + 1

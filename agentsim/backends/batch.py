"""Providers' batch APIs, through LiteLLM: half the price, and up to a day's wait.

A batch's id is stored before it is polled. A later run plans the same calls, finds them there and
collects their results instead of sending them again.
"""

import asyncio
import json
import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Protocol

from agentsim.backends.base import Price
from agentsim.backends.chat_api import reply_of, request_body
from agentsim.backends.credentials import Redactor
from agentsim.backends.faults import Fault, FaultKind, fault_of
from agentsim.backends.settings import BackendSettings
from agentsim.backends.via_litellm import LiteLLMSettings, Route, fault_of_error
from agentsim.errors import InputError, RunStopped
from agentsim.model.calls import Call, Reply

log = logging.getLogger(__name__)

_PROVIDERS = ("openai", "azure", "hosted_vllm")
# OpenAI takes 50,000 requests and 200 MB in a file.
_CALLS, _FILE_BYTES, _OPEN_BATCHES = 10_000, 180 * 10**6, 10
_ENDED = ("completed", "expired", "cancelled", "failed")
_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.25, 60
_FAILED_POLLS = 12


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
        self._route, self._settings, abilities = route, route.settings, route.abilities()
        price = abilities.price and Price(input=abilities.price.input / 2, output=abilities.price.output / 2)
        self.abilities = replace(abilities, batch=_CALLS, concurrency=_OPEN_BATCHES, price=price)
        self._connection = route.connection() | {"custom_llm_provider": route.provider}
        self._redact = Redactor(self._connection["api_key"])

    async def generate(self, calls: Sequence[Call]) -> list[Reply]:
        bodies = {call.keys[0]: self._body(call) for call in calls}
        for lines, own in _files([call for call in calls if not self.journal.batch_of(call.keys[0])], bodies):
            # Shielded, since a batch that is created but not recorded would be paid for twice.
            await asyncio.shield(self._submit(lines, own))
        results: dict[str, Any] = {}
        for batch in dict.fromkeys(self.journal.batch_of(key) for key in bodies):
            results |= await self._results(str(batch))
        replies = [self._reply(call, bodies[call.keys[0]], results) for call in calls]
        self.journal.forget_batched(
            [call.keys[0] for call, reply in zip(calls, replies, strict=True) if reply.problem]
        )
        return replies

    def _body(self, call: Call) -> dict[str, Any]:
        body = request_body(self._settings, call)
        messages, _ = body.pop("messages"), body.pop("model")
        route = self._route
        mapped = route.litellm.utils.get_optional_params(
            model=route.name, custom_llm_provider=route.provider, **body
        )
        sent = {
            key: value for key, value in mapped.items() if key not in ("extra_body", "stream", "max_retries")
        }
        return {"model": route.name, "messages": messages, **sent, **(self._settings.extra_body or {})}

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
                "acreate_batch",
                input_file_id=file.id,
                endpoint="/v1/chat/completions",
                completion_window="24h",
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
                batch = await self._api("aretrieve_batch", batch_id=name)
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
            causes = [str(error.message) for error in (batch.errors and batch.errors.data) or []]
            raise RunStopped(
                f"the provider refused batch {name}: {self._redact('; '.join(causes[:3]))}; "
                "mend that, then run again"
            )
        return {line["custom_id"]: line for line in lines}

    def _reply(self, call: Call, body: dict[str, Any], results: dict[str, Any]) -> Reply:
        line = results.get(call.keys[0].hex(), {})
        response = line.get("response") or {}
        try:
            if response.get("status_code") != 200:
                cause = response.get("body") or line.get("error") or "its batch ended without it"
                raise fault_of(response.get("status_code") or 500, self._redact(str(cause)), {})
            reply = reply_of(response["body"], body, call, self._redact)
        except Fault as fault:
            if fault.is_final:
                return Reply.of_failure(call, fault.kind.value, fault.message)
            return Reply(
                [], problem=f"{fault}; if it names n or the schema, set max_n = 1 or json_schema = false"
            )
        reply.parameters["batch"] = True
        return reply

    async def close(self) -> None:
        """Open batches go on at the provider."""


def _files(calls: list[Call], bodies: dict[bytes, Any]) -> Iterator[tuple[bytes, list[Call]]]:
    lines: list[bytes] = []
    start = size = 0
    for end, call in enumerate(calls, 1):
        key = call.keys[0]
        lines.append(
            json.dumps(
                {"custom_id": key.hex(), "method": "POST", "url": "/v1/chat/completions", "body": bodies[key]}
            ).encode()
        )
        size += len(lines[-1])
        if size > _FILE_BYTES or end == len(calls):
            yield b"\n".join(lines), calls[start:end]
            lines, start, size = [], end, 0

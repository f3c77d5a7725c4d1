"""Turning calls into replies: the one retry layer. It neither parses nor stores."""

import asyncio
import random
import re
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception

from agentsim.backends import Backend, BackendSettings, Fault, FaultKind, Scorer
from agentsim.engine.features import Features
from agentsim.engine.pace import Gate, Rate
from agentsim.errors import InputError, RunStopped
from agentsim.model.calls import CHARACTERS_PER_TOKEN, Call, Reply, Scoring

# Eight tries span about six seconds. Once a call has used them up, the next ones get fewer.
_TRIES = {FaultKind.SERVER: 8, FaultKind.UNREACHABLE: 8, FaultKind.TIMEOUT: 3}
_TRIES_WHILE_FAILING = 3
# How many personas in a row may fail, with no reply between, before the server is to blame.
_PERSONAS_IN_A_ROW = {FaultKind.UNREACHABLE: 1, FaultKind.TIMEOUT: 2, FaultKind.RATE_LIMIT: 1}
_PERSONAS_IN_A_ROW_OTHERWISE = 10
# A limit by the minute lifts within this time, and a longer Retry-After is a spent quota.
_RATE_LIMIT_SECONDS = 90
_LONGEST_RETRY_AFTER = 600

_FIXES = {
    FaultKind.UNREACHABLE: "check api_base and that the server is up",
    FaultKind.TIMEOUT: "check the server, or raise backend.timeout",
    FaultKind.RATE_LIMIT: "wait, or set backend.requests_per_minute",
    FaultKind.KEY: "check the key and backend.api_key_env",
    FaultKind.QUOTA: "add credit or wait",
}


class GaveUp(Exception):
    """These calls got no reply, but others may. A later run asks again."""


class Halted(Exception):
    """The run is stopping, so this request was not sent."""


def advice(fault: Fault) -> str:
    return f"{fault}; {_FIXES.get(fault.kind, 'check the server')}, then run again to resume"


class Sender:
    def __init__(self, backend: Backend, settings: BackendSettings) -> None:
        self.features = Features(backend.abilities)
        self.halting = asyncio.Event()
        self._backend = backend
        self._settings = settings
        self._gate = Gate(backend.abilities.concurrency)
        self._requests = Rate(rate) if (rate := settings.requests_per_minute) else None
        self._tokens = Rate(rate) if (rate := settings.tokens_per_minute) else None
        self._replied_at: float | None = None
        self._failing: set[str] = set()

    async def send(self, calls: Sequence[Call]) -> list[Reply]:
        """A reply for each call."""
        try:
            sent, replies = await self._negotiate(calls)
        except Fault as fault:
            if fault.is_final:
                return [Reply.of_failure(call, fault.kind.value, fault.message) for call in calls]
            raise self._verdict(fault, calls[0].persona) from None
        self._replied_at = time.monotonic()
        self._failing.clear()
        price = self._backend.abilities.price
        for wanted, call, reply in zip(calls, sent, replies, strict=True):
            del reply.samples[len(call.keys) :]
            if reply.samples and not reply.samples[0].failed:
                self.features.learn(wanted, call, reply)
            if reply.usd is None and price:
                reply.usd = price.of(reply.usage)
        return replies

    def _verdict(self, fault: Fault, persona: str) -> Exception:
        if fault.kind is FaultKind.NOT_FOUND:
            return InputError(f"{fault}; check backend.model and backend.api_base")
        if fault.kind is FaultKind.REJECTED and self._replied_at is None:
            if re.search("logprobs", fault.message, re.I):
                return InputError(f'{fault}; set method = "stated" or "choice"')
            own = self._settings.identity()
            for name in (*own, *own.get("extra_body", ())):
                if re.search(rf"\b{re.escape(name)}\b", fault.message, re.I):
                    return InputError(f"{fault}; remove or change {name} in the backend")
        self._failing.add(persona)
        too_many = _PERSONAS_IN_A_ROW.get(fault.kind, _PERSONAS_IN_A_ROW_OTHERWISE)
        if fault.kind in (FaultKind.KEY, FaultKind.QUOTA) or len(self._failing) >= too_many:
            return RunStopped(advice(fault))
        return GaveUp(advice(fault))

    async def _negotiate(self, calls: Sequence[Call]) -> tuple[Sequence[Call], list[Reply]]:
        """Send the calls. If they are refused, find out whether a plainer form is taken."""
        try:
            return calls, await self._retry(calls)
        except Fault as fault:
            if len(calls) > 1:
                raise
            call, last = calls[0], fault
        if last.kind is FaultKind.TOO_LONG and call.max_tokens:
            # The budget's cap counts toward the context, which then bounds the reply anyway.
            return await self._negotiate([call._replace(max_tokens=None)])
        if last.kind is FaultKind.REJECTED:
            for plainer in self.features.plainer(call, last.message):
                try:
                    return [plainer], await self._retry([plainer])
                except Fault as fault:
                    if fault.kind is not FaultKind.REJECTED:
                        raise
                    last = fault
        raise last

    async def _retry(self, calls: Sequence[Call]) -> list[Reply]:
        try:
            return await self._try(calls)
        except Fault as fault:
            # Tenacity adds a tenth to a request's cost, so it joins only once there is a fault.
            unhandled = [fault]
        tries: Counter[FaultKind] = Counter()

        async def again() -> list[Reply]:
            if unhandled:
                raise unhandled.pop()
            return await self._try(calls)

        def stop(state: RetryCallState) -> bool:
            fault = _fault(state)
            tries[fault.kind] += 1
            if (fault.retry_after or 0) > _LONGEST_RETRY_AFTER:
                raise RunStopped(f"{fault}; it asks to wait {fault.retry_after:.0f} s, so resume later")
            if fault.kind is FaultKind.RATE_LIMIT:
                silence = time.monotonic() - max(state.start_time, self._replied_at or 0)
                return silence > _RATE_LIMIT_SECONDS and tries[fault.kind] > _TRIES_WHILE_FAILING
            return tries[fault.kind] >= (_TRIES_WHILE_FAILING if self._failing else _TRIES[fault.kind])

        def wait(state: RetryCallState) -> float:
            backoff: float = min(0.05 * 2 ** min(state.attempt_number - 1, 10), 15)
            return max(_fault(state).retry_after or 0, backoff) * random.uniform(1, 1.2)

        retrying = AsyncRetrying(
            sleep=self._pause, stop=stop, wait=wait, retry=retry_if_exception(_may_pass), reraise=True
        )
        return await retrying(again)

    async def _try(self, calls: Sequence[Call]) -> list[Reply]:
        era = await self._gate.enter()
        try:
            booked = sum(map(expected_tokens, calls)) if self._tokens else 0
            waits = [
                rate.book(units) for rate, units in ((self._requests, 1), (self._tokens, booked)) if rate
            ]
            await self._pause(max(waits, default=0))
            if isinstance(calls[0].request, Scoring):
                assert isinstance(self._backend, Scorer)
                replies = await self._backend.score(calls)
            else:
                replies = await self._backend.generate(calls)
        except Fault as fault:
            if fault.kind is FaultKind.RATE_LIMIT:
                self._gate.slow_down(era)
            raise
        else:
            self._gate.speed_up()
        finally:
            self._gate.leave()
        if self._tokens:
            self._tokens.correct(sum(r.usage.input + r.usage.output for r in replies) - booked)
        return replies

    async def _pause(self, seconds: float) -> None:
        if seconds > 0:
            with suppress(TimeoutError):
                await asyncio.wait_for(self.halting.wait(), seconds)
        if self.halting.is_set():
            raise Halted


def expected_tokens(call: Call) -> int:
    return call.request.characters // CHARACTERS_PER_TOKEN + len(call.keys) * call.request.reply_tokens


def _may_pass(error: BaseException) -> bool:
    return isinstance(error, Fault) and (error.kind in _TRIES or error.kind is FaultKind.RATE_LIMIT)


def _fault(state: RetryCallState) -> Fault:
    fault = state.outcome and state.outcome.exception()
    assert isinstance(fault, Fault)
    return fault

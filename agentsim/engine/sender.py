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
from agentsim.engine.budget import Ledger
from agentsim.engine.features import Features
from agentsim.engine.outage import Health
from agentsim.engine.pace import Gate, Rate
from agentsim.errors import InputError, RunStopped
from agentsim.model.calls import CHARACTERS_PER_TOKEN, Call, Reply, Scoring

# Eight tries span about six seconds. Once a call has used them up, the next ones get fewer.
_TRIES = {FaultKind.SERVER: 8, FaultKind.UNREACHABLE: 8, FaultKind.TIMEOUT: 3}
_TRIES_WHILE_FAILING = 3
# A server that has never answered, and is slow even to fail, gets no longer than this.
_FIRST_ANSWER_SECONDS = 30
# How many personas in a row may fail, with no reply between, before the server is to blame.
_PERSONAS_IN_A_ROW = {FaultKind.UNREACHABLE: 1, FaultKind.TIMEOUT: 2}
_PERSONAS_IN_A_ROW_OTHERWISE = 10
# A limit by the minute lifts within this time, and a longer Retry-After is a spent quota.
_RATE_LIMIT_SECONDS = 90
_LONGEST_RETRY_AFTER = 600

_FIXES = {
    FaultKind.UNREACHABLE: "check api_base and that the server is up",
    FaultKind.TIMEOUT: "check the server, or raise backend.timeout",
    FaultKind.RATE_LIMIT: "wait, or set backend.requests_per_minute",
    FaultKind.KEY: "check the key and backend.api_key_env",
    FaultKind.BLOCKED: "check the proxy's rules and its limit on a request's size",
    FaultKind.QUOTA: "add credit or wait",
}


class GaveUp(Exception):
    """These calls got no reply, but others may. A later run asks again."""


class Halted(Exception):
    """The run is stopping, so this request was not sent."""


def advice(fault: Fault) -> str:
    return f"{fault}; {_FIXES.get(fault.kind, 'check the server')}, then run again to resume"


class Sender:
    def __init__(
        self,
        backend: Backend,
        settings: BackendSettings,
        health: Health | None = None,
        ledger: Ledger | None = None,
    ) -> None:
        self.features = Features(backend.abilities)
        self.halting = asyncio.Event()
        self._backend = backend
        self._settings = settings
        self._gate = Gate(backend.abilities.concurrency)
        self._requests = Rate(rate) if (rate := settings.requests_per_minute) else None
        self._tokens = Rate(rate) if (rate := settings.tokens_per_minute) else None
        self._health, self._ledger = health or Health(), ledger
        self._patience = 60 * settings.outage_minutes
        self._failing: set[str] = set()

    async def send(self, calls: Sequence[Call]) -> list[Reply]:
        """A reply for each call."""
        try:
            sent, replies, complaint = await self._negotiate(calls)
        except Fault as fault:
            if fault.is_final:
                return [Reply.of_failure(call, fault.kind.value, fault.message) for call in calls]
            raise self._verdict(fault, calls[0].persona) from None
        self._failing.clear()
        price = self._backend.abilities.price
        for wanted, call, reply in zip(calls, sent, replies, strict=True):
            del reply.samples[len(call.keys) :]
            if reply.samples and not reply.samples[0].failed:
                self.features.learn(wanted, call, reply, complaint)
            if reply.usd is None and price:
                reply.usd = price.of(reply.usage)
        if self._ledger and not self.features.takes_caps:
            self._ledger.do_without_caps()
        return replies

    def _verdict(self, fault: Fault, persona: str) -> Exception:
        if self._health.has_answered and self._may_pass(fault):
            return GaveUp(advice(fault))  # an outage would have been waited out
        if fault.kind is FaultKind.NOT_FOUND:
            return InputError(f"{fault}; check backend.model and backend.api_base")
        if fault.kind is FaultKind.REJECTED and not self._health.has_answered:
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

    async def _negotiate(self, calls: Sequence[Call]) -> tuple[Sequence[Call], list[Reply], str]:
        """Send the calls. If they are refused, give the plainer form that is taken, and the complaint."""
        try:
            return calls, await self._retry(calls), ""
        except Fault as fault:
            if len(calls) > 1:
                raise
            call, last = calls[0], fault
        if last.kind is FaultKind.TOO_LONG and call.max_tokens:
            # The budget's cap counts toward the context, which then bounds the reply anyway.
            return await self._negotiate([call._replace(max_tokens=None)])
        if last.kind is FaultKind.REJECTED:
            complaint = last.message
            for plainer in self.features.plainer(call, complaint):
                try:
                    return [plainer], await self._retry([plainer]), complaint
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
            return self._is_hopeless(_fault(state), calls[0].persona, tries, state.seconds_since_start or 0)

        def wait(state: RetryCallState) -> float:
            self._health.show(_fault(state))
            backoff: float = min(0.05 * 2 ** min(state.attempt_number - 1, 10), 15)
            return max(_fault(state).retry_after or 0, backoff) * random.uniform(1, 1.2)

        retrying = AsyncRetrying(
            sleep=self._pause, stop=stop, wait=wait, retry=retry_if_exception(self._may_pass), reraise=True
        )
        return await retrying(again)

    def _may_pass(self, error: BaseException) -> bool:
        if not isinstance(error, Fault):
            return False
        if error.kind is FaultKind.NOT_FOUND:
            return self._health.has_answered
        return error.kind in _TRIES or error.kind is FaultKind.RATE_LIMIT

    def _is_hopeless(self, fault: Fault, persona: str, tries: Counter[FaultKind], seconds: float) -> bool:
        """Whether to give up a request that has been failing for `seconds`. It may also stop the run."""
        health = self._health
        health.failed(persona)
        patience = self._patience if health.has_answered else 0
        if (fault.retry_after or 0) > max(_LONGEST_RETRY_AFTER, patience):
            raise RunStopped(f"{fault}; it asks to wait {fault.retry_after:.0f} s, so resume later")
        if health.is_down(persona, fault):
            if health.seconds_down < patience:
                return False
            raise RunStopped(f"after {health.seconds_down / 60:.0f} minutes of waiting, {advice(fault)}")
        tries[fault.kind] += 1
        if fault.kind is FaultKind.RATE_LIMIT:
            is_silent = health.seconds_down > max(_RATE_LIMIT_SECONDS, patience)
            if is_silent and tries[fault.kind] > _TRIES_WHILE_FAILING:
                raise RunStopped(advice(fault))
            return False
        if not health.has_answered and seconds > _FIRST_ANSWER_SECONDS:
            raise RunStopped(advice(fault))
        most = _TRIES_WHILE_FAILING if self._failing else _TRIES.get(fault.kind, _TRIES_WHILE_FAILING)
        return tries[fault.kind] >= most

    async def _try(self, calls: Sequence[Call]) -> list[Reply]:
        era = await self._gate.enter()
        try:
            booked = sum(map(expected_tokens, calls)) if self._tokens else 0
            waits = [
                rate.book(units) for rate, units in ((self._requests, 1), (self._tokens, booked)) if rate
            ]
            await self._pause(max(waits, default=0))
            sent_at = time.monotonic()
            if isinstance(calls[0].request, Scoring):
                assert isinstance(self._backend, Scorer)
                replies = await self._backend.score(calls)
            else:
                replies = await self._backend.generate(calls)
        except Fault as fault:
            if fault.kind is FaultKind.RATE_LIMIT:
                self._gate.slow_down(era)
            self._charge_if_lost(calls, fault, time.monotonic() - sent_at)
            raise
        else:
            self._gate.speed_up()
            self._health.replied(calls[0].persona, sent_at)
        finally:
            self._gate.leave()
        if self._tokens:
            self._tokens.correct(sum(r.usage.input + r.usage.output for r in replies) - booked)
        return replies

    def _charge_if_lost(self, calls: Sequence[Call], fault: Fault, seconds: float) -> None:
        # In an outage, a connection that is dropped at once has reached no model.
        is_bounced = seconds < 1 and self._health.is_down(calls[0].persona, fault)
        if self._ledger and fault.may_be_billed and not is_bounced:
            for call in calls:
                self._ledger.lose(call)

    async def _pause(self, seconds: float) -> None:
        if seconds > 0:
            with suppress(TimeoutError):
                await asyncio.wait_for(self.halting.wait(), seconds)
        if self.halting.is_set():
            raise Halted


def expected_tokens(call: Call) -> int:
    return call.request.characters // CHARACTERS_PER_TOKEN + len(call.keys) * call.request.reply_tokens


def _fault(state: RetryCallState) -> Fault:
    fault = state.outcome and state.outcome.exception()
    assert isinstance(fault, Fault)
    return fault

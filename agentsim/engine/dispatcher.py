"""Working through tasks on one backend, persona by persona."""

import asyncio
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from agentsim.asking.task import Ask, Step, Task
from agentsim.backends import Backend, BackendSettings
from agentsim.engine.background import Interrupt
from agentsim.engine.budget import Ledger
from agentsim.engine.sender import GaveUp, Halted, Sender
from agentsim.errors import AgentsimError, InputError, RunStopped
from agentsim.model.calls import Call, Chat, Reply, Sample, Scoring
from agentsim.model.condition import Model
from agentsim.store.writer import Writer

_TICK_SECONDS = 0.2
# How long a stopping run waits for replies that are already paid for.
_GRACE_SECONDS = 5
# Providers cache prefixes from about 1,024 tokens, and only once a first request has been served.
_CACHEABLE_CHARACTERS = 3_500
_FAILURES_IN_A_ROW = 3


class Job(NamedTuple):
    """A unit of work: tasks whose samples are stored under one `owner`, such as a persona."""

    owner: str
    tasks: Sequence[Task]


@dataclass
class _Visit:
    """A job in progress. Its tasks share a sample wherever their keys are equal."""

    owner: str
    samples: dict[bytes, tuple[int, Sample]]
    waiting: dict[bytes, list[Ask]] = field(default_factory=dict)
    held_back: list["_Bundle"] = field(default_factory=list)
    cache_prefix: bool = False
    failures: int = 0


class _Bundle(NamedTuple):
    """Samples of one question, which can go in one call."""

    visit: _Visit
    keys: list[bytes]


class Dispatcher:
    def __init__(
        self,
        backend: Backend,
        settings: BackendSettings,
        model: Model,
        store: Writer,
        ledger: Ledger | None,
        advance: Callable[[int], None],
    ) -> None:
        self._backend, self._store, self._ledger, self._advance = backend, store, ledger, advance
        self._model = model
        self._sender = Sender(backend, settings)
        self._resolved = store.resolved_models()
        self._ready: deque[_Bundle] = deque()
        self._bounced: Counter[bytes] = Counter()
        self._in_flight: set[asyncio.Task[None]] = set()
        self._wake = asyncio.Event()
        self._has_new_replies = False
        self._error: BaseException | None = None
        self.gave_up: str | None = None

    async def run(self, jobs: Iterator[Job], interrupt: Interrupt) -> None:
        """Ask all that can be asked. Afterwards `gave_up` says why, if anything is unanswered."""
        ticker = asyncio.create_task(self._tick())
        try:
            await self._dispatch(jobs, interrupt)
        finally:
            await self._wind_down(interrupt)
            ticker.cancel()
            await self._backend.close()
            self._store.commit()
        if self._error:
            raise self._error
        if interrupt.count:
            raise RunStopped("interrupted; run again to resume")

    async def _tick(self) -> None:
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            self._advance(0)  # a log catches up with a burst of replies during the wait for the next
            self._wake.set()

    async def _dispatch(self, jobs: Iterator[Job], interrupt: Interrupt) -> None:
        abilities = self._backend.abilities
        more_jobs, committed = True, time.monotonic()
        while not self._error and not interrupt.count:
            if time.monotonic() - committed > _TICK_SECONDS:
                self._store.commit()  # readings, which would otherwise wait for the next reply
                committed = time.monotonic()
                await asyncio.sleep(0)
                continue
            if len(self._in_flight) < abilities.concurrency:
                if more_jobs and len(self._ready) < self._batch_limits()[0]:
                    job = next(jobs, None)
                    more_jobs = job is not None
                    if job:
                        self._open(*job)
                    continue
                if batch := self._next_batch():
                    task = asyncio.create_task(self._serve(batch))
                    self._in_flight.add(task)
                    task.add_done_callback(self._finished)
                    continue
            if self._in_flight:
                self._wake.clear()
                await self._wake.wait()
            elif not more_jobs:
                return

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._in_flight.discard(task)
        error = None if task.cancelled() else task.exception()
        if error and not isinstance(error, Halted):
            self._error = self._error or error
            self._sender.halting.set()
        self._wake.set()

    async def _wind_down(self, interrupt: Interrupt) -> None:
        self._sender.halting.set()
        deadline = time.monotonic() + _GRACE_SECONDS
        while self._in_flight and interrupt.count < 2 and time.monotonic() < deadline:
            await asyncio.wait(self._in_flight, timeout=_TICK_SECONDS)
        for task in self._in_flight:
            task.cancel()
        await asyncio.gather(*self._in_flight, return_exceptions=True)

    def _batch_limits(self) -> tuple[int, float]:
        """The most calls in the next batch, and the most tokens in their replies."""
        abilities = self._backend.abilities
        if self._ready and isinstance(_first_ask(self._ready[0]).question.request, Scoring):
            return abilities.score_batch, abilities.score_batch_items
        return abilities.batch, abilities.batch_reply_tokens

    def _open(self, owner: str, tasks: Sequence[Task]) -> None:
        steps = [task.begin() for task in tasks]
        has_asks = any(step.asks for step in steps)
        visit = _Visit(owner, self._store.samples(owner) if has_asks else {})
        bundles = self._absorb(visit, steps)
        if not bundles:
            return
        request = _first_ask(bundles[0]).question.request
        is_long = isinstance(request, Chat) and len(request.messages[0]["content"]) >= _CACHEABLE_CHARACTERS
        calls_again = len(bundles) > 1 or len(bundles[0].keys) > self._sender.features.max_n
        visit.cache_prefix = is_long and calls_again and self._backend.abilities.batch == 1
        if visit.cache_prefix:
            first, rest = self._split(bundles[0])
            bundles, visit.held_back = [first], [*rest, *bundles[1:]]
        self._ready.extend(bundles)

    def _absorb(self, visit: _Visit, steps: list[Step]) -> list[_Bundle]:
        """Store what the steps derived, serve their asks from stored samples, and bundle the rest."""
        bundles: dict[bytes, _Bundle] = {}
        for step in steps:  # the list grows as stored samples lead to further steps
            for ask in step.asks:
                key = ask.key
                if key in visit.samples:
                    steps.append(ask.task.take(ask._replace(is_stored=True), *visit.samples[key]))
                elif key in visit.waiting:
                    visit.waiting[key].append(ask)
                else:
                    visit.waiting[key] = [ask]
                    bundles.setdefault(ask.question.digest, _Bundle(visit, [])).keys.append(key)
        self._store.add_records([record for step in steps for record in step.records])
        self._advance(sum(step.settled for step in steps))
        return list(bundles.values())

    def _split(self, bundle: _Bundle) -> tuple[_Bundle, list[_Bundle]]:
        n = self._sender.features.max_n
        rest = [bundle._replace(keys=bundle.keys[n:])] if len(bundle.keys) > n else []
        return bundle._replace(keys=bundle.keys[:n]), rest

    def _next_batch(self) -> list[tuple[_Visit, Call]]:
        batch: list[tuple[_Visit, Call]] = []
        size, tokens_left = self._batch_limits()
        while self._ready and len(batch) < size and tokens_left > 0:
            bundle, rest = self._split(self._ready[0])
            visit = bundle.visit
            if visit.failures >= _FAILURES_IN_A_ROW:
                self._ready.popleft()
                continue
            request = _first_ask(bundle).question.request
            call = self._sender.features.call(visit.owner, request, bundle.keys, visit.cache_prefix)
            if self._ledger:
                if (capped := self._ledger.reserve(call)) is None:
                    break
                call = capped
            self._ready.popleft()
            self._ready.extendleft(rest)
            batch.append((visit, call))
            tokens_left -= request.reply_tokens
        return batch

    async def _serve(self, batch: list[tuple[_Visit, Call]]) -> None:
        replies: Sequence[Reply | None] = [None] * len(batch)
        try:
            replies = await self._sender.send([call for _, call in batch])
        except GaveUp as error:
            self.gave_up = str(error)
        served = list(zip(batch, replies, strict=True))
        stored = [
            self._keep(visit, call, reply) if reply and reply.samples else []
            for (visit, call), reply in served
        ]
        self._has_new_replies = True
        await asyncio.sleep(0)  # replies that arrived together share one commit
        if self._has_new_replies:
            self._store.commit()
            self._has_new_replies = False

        for ((visit, call), reply), samples in zip(served, stored, strict=True):
            if self._ledger:
                self._ledger.settle(call, reply)
            visit.failures = 0 if reply else visit.failures + 1
            visit.samples.update(samples)
            steps = [ask.task.take(ask, *kept) for key, kept in samples for ask in visit.waiting.pop(key)]
            follow = self._absorb(visit, steps) + visit.held_back
            if reply and len(samples) < len(call.keys) and self._may_send_again(call, reply):
                follow.insert(0, _Bundle(visit, call.keys[len(samples) :]))
            visit.held_back = []
            self._ready.extendleft(reversed(follow))

    def _may_send_again(self, call: Call, reply: Reply) -> bool:
        """The rest of a short reply always goes again, and a failed line of a batch a few times."""
        if reply.problem:
            self._bounced[call.keys[0]] += 1
            if self._bounced[call.keys[0]] >= _FAILURES_IN_A_ROW:
                self.gave_up = reply.problem
                return False
        return True

    def _keep(self, visit: _Visit, call: Call, reply: Reply) -> list[tuple[bytes, tuple[int, Sample]]]:
        asks = [visit.waiting[key][0] for key in call.keys]
        condition = asks[0].task.condition
        unfit: AgentsimError | None = None
        if first := self._other_model(condition, reply):
            unfit = RunStopped(
                f"the model behind {self._model.name} has changed from {first} to {reply.model}, and "
                "their answers must not be mixed; point the backend at the first, or start a new run"
            )
        elif isinstance(call.request, Chat) and call.request.logprobs and _lacks_logprobs(reply):
            unfit = InputError(
                f"the server gave no token probabilities for {self._model.name}; "
                'set method = "stated" or "choice"'
            )
        places = [
            (None if unfit else key, a.repeat, a.attempt) for key, a in zip(call.keys, asks, strict=True)
        ]
        ids = self._store.add_reply(
            condition, visit.owner, asks[0].question.purpose, self._model, reply, places
        )
        if unfit:
            raise unfit
        return list(zip(call.keys, zip(ids, reply.samples, strict=True), strict=False))

    def _other_model(self, condition: str, reply: Reply) -> str | None:
        """What the provider reported earlier, if that was not this reply's model."""
        key = condition, self._model.source
        if not reply.model or self._resolved.get(key) == reply.model:
            return None
        if key in self._resolved:
            return self._resolved[key]
        # A condition's first call: it may be an earlier one renamed, and be served that one's samples.
        others = {model for (_, source), model in self._resolved.items() if source == self._model.source}
        if others - {reply.model} and "replayed" not in reply.parameters:
            return min(others - {reply.model})
        self._resolved[key] = reply.model
        return None


def _lacks_logprobs(reply: Reply) -> bool:
    sample = reply.samples[0]
    is_live = "replayed" not in reply.parameters
    return is_live and sample.finish == "stop" and bool(sample.text) and sample.tokens is None


def _first_ask(bundle: _Bundle) -> Ask:
    return bundle.visit.waiting[bundle.keys[0]][0]

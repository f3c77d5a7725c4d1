"""Working through tasks on one backend, persona by persona or group by group."""

import asyncio
import logging
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from agentsim.asking.task import Ask, Step, Task
from agentsim.backends import Backend
from agentsim.engine.background import Interrupt
from agentsim.engine.budget import FIRST_CAP, Ledger
from agentsim.engine.fitness import Fitness
from agentsim.engine.readability import Readability
from agentsim.engine.sender import GaveUp, Halted, Sender
from agentsim.errors import InputError, RunStopped
from agentsim.model.calls import Call, Chat, Reply, Sample, Scoring
from agentsim.model.condition import Model
from agentsim.store.writer import Writer
from agentsim.util.text import counted

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.2
# Providers cache prefixes from about 1,024 tokens, and only once a first request has been served.
_CACHEABLE_CHARACTERS = 3_500
_FAILURES_IN_A_ROW = 3
# A provider's batch cannot be stopped once its replies prove useless, so a large one follows a trial.
_LARGE_BATCH, _TRIAL_BATCH = 1000, 50


class Job(NamedTuple):
    """A unit of work: the tasks of one persona, or of a group. Each sample is stored under one of them."""

    personas: Sequence[str]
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

    def whose(self, ask: Ask) -> str:
        return ask.question.speaker or self.owner


class _Bundle(NamedTuple):
    """Samples of one question, which can go in one call."""

    visit: _Visit
    keys: list[bytes]


class Dispatcher:
    def __init__(
        self,
        backend: Backend,
        sender: Sender,
        model: Model,
        store: Writer,
        ledger: Ledger | None,
        advance: Callable[[int], None],
        has_worked: Callable[[str], bool],
    ) -> None:
        self._backend, self._store, self._ledger, self._advance = backend, store, ledger, advance
        self._model, self._sender = model, sender
        self._fitness = Fitness(model, store)
        self._readability = Readability(has_worked)
        self._set_aside: list[_Bundle] = []
        self._replied_since = self._is_second_round = False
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
        for condition in self._readability.fruitless():
            log.warning("Warning: %s.", self._readability.account_of(condition))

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
            if self._readability.suspects:
                # Failures come back sooner than answers, so those in flight are heard before the verdict.
                if not self._in_flight:
                    raise self._unreadable()
            elif len(self._in_flight) < abilities.concurrency:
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
            elif not more_jobs and not self._go_round_again():
                return

    def _unreadable(self) -> RunStopped:
        account = self._readability.account_of(min(self._readability.suspects))
        return RunStopped(
            f"{account}. Then run again; a condition that has answers needs a new name for that"
        )

    def _go_round_again(self) -> bool:
        """What got no reply has one more chance at the end, if the server has answered since."""
        if self._is_second_round or not (self._set_aside and self._replied_since):
            return False
        self._is_second_round, self.gave_up = True, None
        for bundle in self._set_aside:
            bundle.visit.failures = 0
        self._ready.extend(self._set_aside)
        return True

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._in_flight.discard(task)
        error = None if task.cancelled() else task.exception()
        if error and not isinstance(error, Halted):
            self._stop(error)
        self._wake.set()

    def _stop(self, error: BaseException) -> None:
        self._error = self._error or error
        self._sender.halting.set()

    async def _wind_down(self, interrupt: Interrupt) -> None:
        self._sender.halting.set()
        enough_presses = 2 if interrupt.count else 1
        is_announced = False
        while self._in_flight and interrupt.count < enough_presses:
            if self._backend.abilities.outlives_run:
                break
            await asyncio.wait(self._in_flight, timeout=_TICK_SECONDS)
            if self._in_flight and not is_announced:
                is_announced = True
                log.warning(
                    "Stopping: waiting for %s in flight, to keep what is paid for. Ctrl-C now stops at once.",
                    counted(len(self._in_flight), "request"),
                )
        for task in self._in_flight:
            task.cancel()
        await asyncio.gather(*self._in_flight, return_exceptions=True)

    def _batch_limits(self) -> tuple[int, float]:
        """The most calls in the next batch, and the most tokens in their replies."""
        abilities = self._backend.abilities
        if self._ready and isinstance(_first_ask(self._ready[0]).question.request, Scoring):
            return abilities.score_batch, abilities.score_batch_items
        return abilities.batch, abilities.batch_reply_tokens

    def _open(self, personas: Sequence[str], tasks: Sequence[Task]) -> None:
        steps = [task.begin() for task in tasks]
        visit = _Visit(personas[0], {})
        if any(step.asks for step in steps):
            for persona in personas:
                visit.samples |= self._store.samples(persona)
        bundles = self._absorb(visit, steps)
        if not bundles:
            return
        request = _first_ask(bundles[0]).question.request
        is_long = isinstance(request, Chat) and len(request.messages[0]["content"]) >= _CACHEABLE_CHARACTERS
        calls_again = (
            len(personas) > 1 or len(bundles) > 1 or len(bundles[0].keys) > self._sender.features.max_n
        )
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

    def _is_on_trial(self) -> bool:
        is_large = self._backend.abilities.outlives_run and len(self._ready) >= _LARGE_BATCH
        return is_large and not self._readability.is_proven(_first_ask(self._ready[0]).task.condition)

    def _next_batch(self) -> list[tuple[_Visit, Call]]:
        batch: list[tuple[_Visit, Call]] = []
        size, tokens_left = self._batch_limits()
        if self._is_on_trial():
            size = 0 if self._in_flight else _TRIAL_BATCH
        while self._ready and len(batch) < size and tokens_left > 0:
            bundle, rest = self._split(self._ready[0])
            visit = bundle.visit
            if visit.failures >= _FAILURES_IN_A_ROW:
                self._set_aside.append(self._ready.popleft())
                continue
            ask = _first_ask(bundle)
            request = ask.question.request
            call = self._sender.features.call(visit.whose(ask), request, bundle.keys, visit.cache_prefix)
            if self._ledger:
                if (cap := self._ledger.reserve(call, ask.task.condition)) is None:
                    break
                call = self._sender.features.capped(call, cap)
            self._ready.popleft()
            self._ready.extendleft(rest)
            batch.append((visit, call))
            tokens_left -= request.reply_tokens
        return batch

    async def _send(self, batch: list[tuple[_Visit, Call]]) -> Sequence[Reply | None]:
        """A call that is cancelled is never settled, so the budget goes on counting it."""
        calls = [call for _, call in batch]
        replies: Sequence[Reply | None] = [None] * len(calls)
        if self._ledger:
            self._store.commit()
        try:
            replies = await self._sender.send(calls)
            self._replied_since = bool(self._set_aside)
        except GaveUp as error:
            self.gave_up = str(error)
            self._set_aside += [_Bundle(visit, call.keys) for visit, call in batch]
        except Exception:
            self._settle(calls, replies)
            raise
        self._settle(calls, replies)
        return replies

    def _settle(self, calls: list[Call], replies: Sequence[Reply | None]) -> None:
        if self._ledger:
            for call, reply in zip(calls, replies, strict=True):
                self._ledger.settle(call, reply)

    async def _serve(self, batch: list[tuple[_Visit, Call]]) -> None:
        served = list(zip(batch, await self._send(batch), strict=True))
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
            visit.failures = 0 if reply else visit.failures + 1
            visit.samples.update(samples)
            first_asks = visit.waiting[call.keys[0]]
            steps = [ask.task.take(ask, *kept) for key, kept in samples for ask in visit.waiting.pop(key)]
            if reply and self._shows_the_model(call, reply):
                for ask, step in zip(first_asks, steps, strict=False):
                    self._readability.see(call.persona, ask, reply, step)
            follow = self._absorb(visit, steps) + visit.held_back
            if reply and len(samples) < len(call.keys) and self._may_send_again(call, reply):
                follow.insert(0, _Bundle(visit, call.keys[len(samples) :]))
            visit.held_back = []
            self._ready.extendleft(reversed(follow))

    def _shows_the_model(self, call: Call, reply: Reply) -> bool:
        """Not so a replayed reply, nor one that was cut by a budget's cap which has still to grow."""
        cap = call.max_tokens
        if cap and cap < min(FIRST_CAP, self._model.settings.get("max_tokens") or FIRST_CAP):
            may_have_met_it = reply.usage.estimated or reply.usage.output >= cap
            return not (may_have_met_it and any(sample.finish == "length" for sample in reply.samples))
        return self._model.kind != "replay"

    def _may_send_again(self, call: Call, reply: Reply) -> bool:
        """The rest of a short reply always goes again, and a failed line of a batch a few times."""
        if not reply.problem or (reply.is_rejected and self._sender.features.heed(call, reply.problem)):
            return True
        self._bounced[call.keys[0]] += 1
        if self._bounced[call.keys[0]] >= _FAILURES_IN_A_ROW:
            self.gave_up = reply.problem
            return False
        return True

    def _keep(self, visit: _Visit, call: Call, reply: Reply) -> list[tuple[bytes, tuple[int, Sample]]]:
        """Store the reply, and give its samples unless they are unfit for use, which stops the run."""
        asks = [visit.waiting[key][0] for key in call.keys]
        condition, purpose = asks[0].task.condition, asks[0].question.purpose
        objection = self._fitness.objection(condition, call, reply)
        # Only another model's reply can come into use later.
        has_keys = not isinstance(objection, InputError)
        places = [
            (key if has_keys else None, a.repeat, a.attempt) for key, a in zip(call.keys, asks, strict=True)
        ]
        ids = self._store.add_reply(
            condition, call.persona, purpose, self._model, reply, places, not objection
        )
        if objection:
            self._stop(objection)
            return []
        return list(zip(call.keys, zip(ids, reply.samples, strict=True), strict=False))


def _first_ask(bundle: _Bundle) -> Ask:
    return bundle.visit.waiting[bundle.keys[0]][0]

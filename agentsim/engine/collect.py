"""Running a prepared study into a run file."""

import logging
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from agentsim.backends import Backend
from agentsim.engine.background import Interrupt, in_background
from agentsim.engine.budget import Account, BudgetReached, Ledger
from agentsim.engine.design import Design
from agentsim.engine.dispatcher import Dispatcher, Job
from agentsim.engine.enrolment import enrol
from agentsim.engine.execution import Execution, Shard
from agentsim.engine.outage import Health
from agentsim.engine.sender import Sender
from agentsim.engine.stages import Stage, stages_of
from agentsim.errors import InputError, RunStopped, listing
from agentsim.store.writer import Writer, open_writer
from agentsim.util.progress import Progress

log = logging.getLogger(__name__)


def collect(
    design: Design, path: Path, execution: Execution, progress: Progress, interrupt: Interrupt
) -> None:
    design = Shard.of(execution.shard).part_of(design) if execution.shard else design
    stages = stages_of(design)
    with ExitStack() as stack:
        if execution.ray:
            from agentsim.backends.on_ray import cluster

            stack.enter_context(cluster("local" if execution.ray is True else execution.ray))
        # Every backend is checked before the first is paid, and before a file is made.
        backends = [_ready(stage, design, execution) for stage in stages]
        store = stack.enter_context(open_writer(path))
        if not execution.batch and (waiting := store.open_batches()):
            raise InputError(
                f"{path} has paid requests waiting in the batch {listing(waiting)}; collect them with --batch"
            )
        enrol(design, store, path)
        unfinished = []
        servers: dict[object, Health] = defaultdict(Health)
        for stage, backend in zip(stages, backends, strict=True):
            if execution.batch:
                backend.journal = store  # type: ignore[attr-defined]
            advance = progress(f"{stage.verb} {stage.model.name}", stage.size)
            ledger = _ledger(stage, design, backend, store)
            health = servers[stage.model.kind, stage.model.address, stage.model.name]
            sender = Sender(backend, stage.backend, health, ledger)
            has_worked = partial(stage.has_worked, store)
            dispatcher = Dispatcher(backend, sender, stage.model, store, ledger, advance, has_worked)
            jobs = (
                Job(personas, list(stage.tasks(personas, arms, store, execution.retry_missing)))
                for personas, arms in stage.jobs().items()
            )
            try:
                in_background(dispatcher.run(jobs, interrupt), interrupt)
            except BudgetReached as error:
                unfinished.append(str(error))
            if dispatcher.gave_up:
                unfinished.append(f"some requests got no reply: {dispatcher.gave_up}")
        for (condition, problem), count in store.profile_problems().items():
            log.warning(
                "%s: %d personas are left out, with no usable profile (%s).", condition, count, problem
            )
    if unfinished:
        raise RunStopped(unfinished[0])


def _ready(stage: Stage, design: Design, execution: Execution) -> Backend:
    settings = stage.backend.seen_from(design.folder)
    backend: Backend
    if execution.batch:
        from agentsim.backends.batch import Batches

        backend = Batches(settings)
    elif execution.ray and not settings.replayed_run():
        from agentsim.backends.on_ray import OnRay

        backend = OnRay(settings)
    else:
        backend = settings.build()
    if backend.abilities.neutral_sampling and any(arm.condition.rules == 1 for arm in stage.arms):
        # Its first answers were sampled in the server's own way, and the rest must be like them.
        backend.abilities = replace(backend.abilities, neutral_sampling=False)
    if stage.purpose == "score" and not backend.abilities.logprobs:
        raise InputError(
            f'{stage.model.name} gives no token probabilities; set method = "stated" or "choice"'
        )
    budgets = (design.budget, stage.arms[0].budget)
    if any(budget and budget.usd for budget in budgets) and backend.abilities.price is None:
        raise InputError(
            f"the price of {stage.model.name} is unknown, so budget.usd cannot be kept; set "
            "backend.price = {input = ..., output = ...} in dollars a million tokens, or use budget.tokens"
        )
    return backend


def _ledger(stage: Stage, design: Design, backend: Backend, store: Writer) -> Ledger | None:
    arm = stage.arms[0]
    price = backend.abilities.price
    accounts = []
    for budget, name in ((design.budget, None), (arm.budget, arm.condition.name)):
        if budget is None or stage.backend.replayed_run():
            continue
        spent, unreported = store.spending(name), store.unreported(name)
        whose = f" for condition {name!r}" if name else ""
        if budget.tokens:
            used = spent.input_tokens + spent.output_tokens + unreported.tokens
            accounts.append(
                Account(f"the budget of {budget.tokens:,} tokens{whose}", budget.tokens, used, False)
            )
        if budget.usd and price and (price.input or price.output):
            accounts.append(
                Account(f"the budget of ${budget.usd:g}{whose}", budget.usd, spent.usd + unreported.usd, True)
            )
    if not accounts:
        return None
    longest = store.longest_reply(stage.model.name, stage.purpose)
    return Ledger(accounts, store, backend.abilities, longest, stage.model.settings.get("max_tokens"))

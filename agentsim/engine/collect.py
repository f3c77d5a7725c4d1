"""Running a prepared study into a run file."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from agentsim.backends import Backend, BackendSettings, Scorer
from agentsim.backends.build import build_backend
from agentsim.design import Design
from agentsim.engine.background import Interrupt, in_background
from agentsim.engine.budget import Account, BudgetReached, Ledger
from agentsim.engine.dispatcher import Dispatcher
from agentsim.engine.enrolment import enrol
from agentsim.engine.stages import Stage, stages_of
from agentsim.errors import InputError, RunStopped
from agentsim.store.writer import Writer, open_writer

log = logging.getLogger(__name__)


class Progress(Protocol):
    def __call__(self, description: str, total: int) -> Callable[[int], None]:
        """Begin a stage, and return what to call with each number of units settled."""


def collect(
    design: Design,
    path: Path,
    progress: Progress,
    interrupt: Interrupt,
    retry_missing: bool = False,
    to_ask: bool = True,
) -> None:
    """Without `to_ask`, only the profiles are written."""
    stages = [stage for stage in stages_of(design.arms) if to_ask or stage.purpose == "profile"]
    # Every backend is checked before the first is paid, and before a file is made.
    backends = [_ready(stage, design) for stage in stages]
    with open_writer(path) as store:
        enrol(design, store, path)
        unfinished = []
        for stage, backend in zip(stages, backends, strict=True):
            verb = "Writing profiles with" if stage.purpose == "profile" else "Asking"
            advance = progress(f"{verb} {stage.backend.model}", stage.size)
            ledger = _ledger(stage, design, backend, store)
            dispatcher = Dispatcher(backend, stage.backend, store, ledger, advance)
            jobs = (
                (persona, list(stage.tasks(visit, store, retry_missing)))
                for persona, visit in stage.visits().items()
            )
            try:
                in_background(dispatcher.run(jobs, interrupt), interrupt)
            except BudgetReached as error:
                unfinished.append(str(error))
            if dispatcher.gave_up:
                unfinished.append(f"some requests got no reply: {dispatcher.gave_up}")
        for (condition, problem), count in store.profile_problems().items():
            log.warning(
                "%s: %d personas are left out, with no usable profile (%s).",
                condition,
                count,
                problem,
            )
    if unfinished:
        raise RunStopped(unfinished[0])


def backend_in(folder: Path, settings: BackendSettings) -> Backend:
    """Build a backend whose paths count from `folder`."""
    if settings.path:
        settings = settings.model_copy(update={"path": folder / settings.path.expanduser()})
    if settings.kind == "local" and settings.model:
        beside = folder / Path(settings.model).expanduser()
        settings = (
            settings.model_copy(update={"model": str(beside)}) if beside.is_dir() else settings
        )
    return build_backend(settings)


def _ready(stage: Stage, design: Design) -> Backend:
    backend = backend_in(design.folder, stage.backend)
    if stage.purpose == "score" and not isinstance(backend, Scorer):
        raise InputError(
            f'kind {stage.backend.kind!r} gives no probabilities; set method = "choice"'
        )
    budgets = (design.budget, stage.arms[0].condition.budget)
    if any(budget and budget.usd for budget in budgets) and backend.abilities.price is None:
        raise InputError(
            f"the price of {stage.backend.model} is unknown, so budget.usd cannot be kept; set "
            "backend.price = {input = ..., output = ...} in dollars a million tokens, or use budget.tokens"
        )
    return backend


def _ledger(stage: Stage, design: Design, backend: Backend, store: Writer) -> Ledger | None:
    condition = stage.arms[0].condition
    price = backend.abilities.price
    accounts = []
    for budget, name in ((design.budget, None), (condition.budget, condition.name)):
        if budget is None or stage.backend.kind == "replay":
            continue
        spent = store.spending(name)
        whose = f" for condition {name!r}" if name else ""
        if budget.tokens:
            used = spent.input_tokens + spent.output_tokens
            accounts.append(
                Account(
                    f"the budget of {budget.tokens:,} tokens{whose}", budget.tokens, used, False
                )
            )
        if budget.usd and price and (price.input or price.output):
            accounts.append(
                Account(f"the budget of ${budget.usd:g}{whose}", budget.usd, spent.usd, True)
            )
    if not accounts:
        return None
    longest = store.longest_reply(stage.backend.model or "", stage.purpose)
    return Ledger(accounts, price, longest, stage.backend.max_tokens)

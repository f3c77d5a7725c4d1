"""Making a study ready to run: personas loaded and dealt, wording fetched, and prompts tried."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from agentsim.asking.checks import first_prompt
from agentsim.asking.form import Form
from agentsim.asking.transcript import example_talk
from agentsim.asking.writing import Writing
from agentsim.engine.assignment import Assignment
from agentsim.engine.design import Arm, Setup
from agentsim.engine.grouping import Seats, seats_of
from agentsim.engine.notices import notices_of
from agentsim.engine.populations import populations
from agentsim.model.condition import Simulated
from agentsim.model.persona import Persona
from agentsim.personas.fetched import Fetched
from agentsim.store.reader import Reader, open_if_begun, open_reader

log = logging.getLogger(__name__)


def prepare(
    setups: Sequence[Setup], folder: Path, fetched: Fetched | None, to_ask: bool, run: Path | None
) -> list[Arm]:
    """Without `fetched`, no service is contacted, and its personas are stand-ins."""
    arms = []
    with open_if_begun(run) as store:
        assignment = Assignment(store)
        for setup, described in zip(setups, populations(setups, folder, fetched, store), strict=True):
            personas = assignment.of(setup.condition, described.personas)
            arm = Arm(
                condition=_worded(setup, personas[0]) if to_ask else setup.condition,
                source=setup.source,
                backend=setup.backend,
                writer=setup.writer,
                budget=setup.budget,
                personas=personas,
                recipe=described.recipe,
                untold=described.untold,
                seats=_seats(setup, personas, folder, store),
            )
            _try_templates(arm, to_ask)
            arms.append(arm)
    for notice in dict.fromkeys(notice for arm in arms for notice in notices_of(arm, to_ask)):
        log.warning(notice)
    return arms


def _seats(setup: Setup, personas: list[Persona], folder: Path, store: Reader | None) -> Seats:
    """A replay takes the old run's groups, which depend on the steps by which that run grew."""
    runs = [store] if store else []
    with ExitStack() as stack:
        if setup.condition.discussion and (replayed := setup.backend.seen_from(folder).replayed_run()):
            runs.append(stack.enter_context(open_reader(replayed)))
        return seats_of(setup.condition, personas, runs)


def _worded(setup: Setup, anyone: Persona) -> Simulated:
    """The condition with its instruments' wording, and with example prompts for the record."""
    condition = setup.condition
    instruments = tuple(instrument.worded() for instrument in condition.instruments)
    anyone = anyone.with_profile("[THE PROFILE]" if setup.source.has_profiles else None)
    recap = None
    if condition.discussion:
        turn, recap = example_talk(condition, anyone)
        condition = replace(condition, discussion=replace(condition.discussion, example_prompt=turn))
    examples = {one.name: first_prompt(Form(condition, one, anyone, recap=recap)) for one in instruments}
    return replace(condition, instruments=instruments, example_prompts=examples)


def _try_templates(arm: Arm, to_ask: bool) -> None:
    """A template may use an attribute that only some personas have."""
    condition = arm.condition
    for persona in {tuple(persona.attributes): persona for persona in arm.personas}.values():
        if condition.writer:
            Writing(condition, persona.without(arm.untold)).question()
        if to_ask and condition.discussion:
            example_talk(condition, persona)
        if to_ask:
            for instrument in condition.instruments:
                first_prompt(Form(condition, instrument, persona))

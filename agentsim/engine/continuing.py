"""Fitting a study to the run that it goes on with, so that the same requests keep the same keys."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any, Literal

from agentsim.engine.design import Setup
from agentsim.errors import InputError
from agentsim.model.condition import Model, Simulated
from agentsim.model.discussion import Discussion
from agentsim.store.reader import Reader, open_if_begun

log = logging.getLogger(__name__)

Role = Literal["model", "writer"]
_ROLES: tuple[Role, ...] = ("model", "writer")


def continued(setups: Sequence[Setup], run: Path | None) -> list[Setup]:
    """The setups with the templates, rules and servers that they have in `run`, if that exists."""
    with open_if_begun(run) as store:
        stored = {c.name: c for c in store.conditions() if isinstance(c, Simulated)} if store else {}
        answered = {name for name in stored if store and store.has_readings(name)}
        conditions = []
        for setup in setups:
            condition = with_templates_of(setup.condition, list(stored.values()))
            if condition.name in answered:
                condition = replace(condition, rules=stored[condition.name].rules)
            conditions.append(condition)
        conditions = _Servers(stored, answered, store).numbered(conditions)
    return [replace(setup, condition=own) for setup, own in zip(setups, conditions, strict=True)]


def with_templates_of(condition: Simulated, earlier: Sequence[Simulated]) -> Simulated:
    """A run keeps the built-in templates that it began with, whatever a later release makes of them."""
    earlier = sorted(earlier, key=lambda other: other.name != condition.name)
    asked = next((one for one in earlier if one.asking.prompt == condition.asking.prompt), condition)
    name = condition.population.write or "skeleton"
    written = next((one for one in earlier if (one.population.write or "skeleton") == name), condition)
    return replace(
        condition,
        template=condition.template.as_in(asked.template),
        profile_template=condition.profile_template.as_in(written.profile_template),
        discussion=condition.discussion and _discussion_as_in(condition.discussion, earlier),
    )


def _discussion_as_in(discussion: Discussion, earlier: Sequence[Simulated]) -> Discussion:
    held = [one.discussion for one in earlier if one.discussion]
    alike = next((one for one in held if one.template.name == discussion.template.name), discussion)
    return replace(
        discussion,
        template=discussion.template.as_in(alike.template),
        recap=discussion.recap.as_in(alike.recap),
    )


def _models(conditions: Sequence[Simulated]) -> Iterator[tuple[str, Role, Model]]:
    for condition in conditions:
        for role in _ROLES:
            if model := getattr(condition, role):
                yield condition.name, role, model


def _place(model: Model) -> tuple[str, str | None]:
    return model.kind, model.address


class _Servers:
    """Numbers the places at which models of one name are reached. Each number has its own samples."""

    def __init__(self, stored: dict[str, Simulated], answered: set[str], store: Reader | None) -> None:
        self._stored = {(name, role): model for name, role, model in _models(list(stored.values()))}
        self._answered, self._store = answered, store
        # By model name and number: the first model that has it now, and that one's condition.
        self._holders: dict[tuple[str, int], tuple[Model, str]] = {}

    def numbered(self, conditions: list[Simulated]) -> list[Simulated]:
        models = {(name, role): model for name, role, model in _models(conditions)}
        numbers: dict[tuple[str, Role], int] = {}
        # First those that have a number already: from this run, or from the one that they replay.
        for key, model in sorted(models.items(), key=lambda entry: entry[0][0] not in self._answered):
            was = self._stored.get(key)
            if model.kind == "replay":
                numbers[key] = self._keep_for_replay(key[0], model)
            elif was and was.name == model.name and self._may_keep(key[0], replace(model, server=was.server)):
                numbers[key] = was.server
        # A condition that the study no longer names may have been renamed, so its number is found by place.
        for (name, _), model in self._stored.items():
            self._holders.setdefault((model.name, model.server), (model, name))
        for key, model in models.items():
            if key not in numbers:
                numbers[key] = self._number_for(key[0], model)

        changes: dict[str, dict[str, Any]] = {condition.name: {} for condition in conditions}
        for (name, role), model in models.items():
            changes[name][role] = replace(model, server=numbers[name, role])
        return [replace(condition, **changes[condition.name]) for condition in conditions]

    def _rival(self, condition: str, model: Model) -> str | None:
        """Claim the model's number. Gives the condition that holds it at another place, if one does."""
        holder, name = self._holders.setdefault((model.name, model.server), (model, condition))
        return None if _place(holder) == _place(model) else name

    def _keep_for_replay(self, condition: str, model: Model) -> int:
        if rival := self._rival(condition, model):
            raise InputError(
                f"the conditions {rival!r} and {condition!r} take {model.name} from different places, and a "
                "replay cannot keep their replies apart; give each a run file of its own"
            )
        return model.server

    def _may_keep(self, condition: str, model: Model) -> bool:
        rival = self._rival(condition, model)
        if rival is None or condition not in self._answered:
            return rival is None
        if self._store and rival != condition and self._store.share_samples(rival, condition):
            raise InputError(
                f"the conditions {rival!r} and {condition!r} name different servers, but share their stored "
                f"replies; point both at the server that gave them, or rename {condition!r} to have it asked"
            )
        return True

    def _number_for(self, condition: str, model: Model) -> int:
        held = {number: holder for (name, number), (holder, _) in self._holders.items() if name == model.name}
        for number, holder in held.items():
            if _place(holder) == _place(model):
                return number
        number = next(number for number in count(1) if number not in held)
        if any(stored.name == model.name for stored in self._stored.values()):
            log.warning(
                "Condition %r reaches %s at another address than the run's earlier replies came from, "
                "so it shares none of them.",
                condition,
                model.name,
            )
        self._holders[model.name, number] = model, condition
        return number

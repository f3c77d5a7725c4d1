"""Twins: a persona for each person of an imported run, from their attributes and their own answers."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import Field

from agentsim.errors import InputError, check_known, listing, unknown
from agentsim.model.answers import Answer, Missing
from agentsim.model.condition import Imported, Population
from agentsim.model.instrument import Instrument
from agentsim.model.item import Item
from agentsim.model.persona import Persona
from agentsim.model.twin import items_named
from agentsim.personas.given import ObjectSettings
from agentsim.personas.identifying import identifying, is_kept
from agentsim.personas.rows import personas_of_table
from agentsim.personas.settings import Loading
from agentsim.personas.table_settings import TableSettings, with_details
from agentsim.personas.twin_profiles import Person, TwinProfiles
from agentsim.store.reader import Reader, open_reader
from agentsim.util.settings import Names
from agentsim.util.tables import Table, cell_text, column_name
from agentsim.util.text import counted

log = logging.getLogger(__name__)


class TwinSettings(TableSettings):
    source: str = "run"
    path: Path
    show: Names = Field(default_factory=list)
    weight: Names | None = None
    condition: str | None = None
    repeat: int = Field(1, ge=1)

    def load(self, loading: Loading) -> list[Persona]:
        with open_reader(loading.folder / self.path.expanduser()) as store:
            condition = self._condition_in(store)
            instrument, items = self._shown_of(condition.instruments[0])
            everyone = [member.persona for member in store.members(condition.name)]
            people = [
                Person(one, self._answers_of(store, condition, one, items))
                for one in self._chosen(everyone, instrument.assigned_names(), loading)
            ]
        self._check_open_answers(items, people)
        profiles = TwinProfiles(self, self.weight, instrument, items, everyone, loading.folder)
        twins = [twin for person in people if (twin := profiles.twin_of(person))]
        if not twins:
            raise InputError("nothing is known of these people; name some of their answers in show")
        if len(twins) < len(people):
            log.warning(
                "%s of the people get no twin, as they have none of the attributes or answers to show.",
                f"{len(people) - len(twins):,}",
            )
        profiles.announce()
        return twins

    def description(self) -> str:
        return with_details(
            f"Twins of the real people in {self.path.name}",
            condition=self.condition,
            where=self.where,
            show=self.show,
            repeat=self.repeat > 1 and self.repeat,
            profile=not self.needs_writer and self.write,
        )

    def identity(self) -> dict[str, Any]:
        return {"source": self.source, "show": sorted(set(self.show)), "repeat": self.repeat}

    def record(self) -> Population:
        """A fixed recipe is applied here. Applied again to the finished twin, it would drop the answers."""
        return super().record() if self.needs_writer else replace(super().record(), write=None)

    def origin(self) -> str:
        return f"{super().origin()} {self.write}"

    def place(self) -> object:
        return self.path

    def _condition_in(self, store: Reader) -> Imported:
        conditions = {one.name: one for one in store.conditions() if isinstance(one, Imported)}
        if not conditions:
            raise InputError("it holds no imported answers; make a run of people with agentsim import")
        if self.condition is None and len(conditions) > 1:
            raise InputError(
                f"it has the conditions {listing(conditions)}; choose one, as in "
                f'condition = "{next(iter(conditions))}"'
            )
        name = self.condition or next(iter(conditions))
        check_known("condition", [name], conditions)
        if self.repeat > conditions[name].repeats:
            raise InputError(f"its people have {counted(conditions[name].repeats, 'sitting')}; lower repeat")
        return conditions[name]

    def _shown_of(self, instrument: Instrument) -> tuple[Instrument, list[Item]]:
        """The instrument with any wording fetched, and the shown items in its order."""
        ids: set[str] = set()
        for name in self.show:
            if not (named := items_named(instrument, name)):
                known = [*instrument.key(), *(item.id for item in instrument.items)]
                raise unknown("item or scale in show", name, known)
            ids.update(named)
        if instrument.wording and any(item.id in ids and not item.text for item in instrument.items):
            instrument = instrument.worded()
        items = [item for item in instrument.items if item.id in ids]
        if wordless := [item.id for item in items if not item.text]:
            raise InputError(
                f"there is no text to show for {listing(wordless)}; add it to the instrument, and import "
                "the people again"
            )
        return instrument, items

    def _chosen(self, everyone: list[Persona], assigned: list[str], loading: Loading) -> list[Persona]:
        """They go as the rows of a table, so `where`, `n`, `columns` and `codes` work as for a file.

        What an experiment `assigned` to them goes under other names, and serves `where` alone. Otherwise a
        vignette's gender would be taken for the person's, and `columns` would take a twin out of its arm.
        """
        names = list(dict.fromkeys(name for one in everyone for name in one.attributes))
        aliases = {name: f"assigned_{name}" for name in names if name in assigned}
        own = [name for name in names if name not in aliases]
        if "id" in own or "profile" in own:
            raise InputError("its people have an attribute named id or profile; import them without it")
        rows = (
            (number, [one.id, "-", *(cell_text(one.attributes.get(name)) for name in names)])
            for number, one in enumerate(everyone, 1)
        )
        table = Table(["id", "profile", *(aliases.get(name, name) for name in names)], rows)
        where = {aliases.get(column_name(name), name): wanted for name, wanted in (self.where or {}).items()}
        if self.columns is not None:
            own = [name for name in self.columns if column_name(name) not in aliases]
        choice = ObjectSettings(where=where, n=self.n, columns=own, codes=self.codes)

        by_id, chosen = {one.id: one for one in everyone}, []
        for row in personas_of_table(table, choice, loading):
            person = by_id[row.id]
            arms = {name: level for name, level in person.attributes.items() if name in aliases}
            chosen.append(Persona.as_stored(person.id, person.profile, row.attributes | arms))
        return chosen

    def _answers_of(
        self, store: Reader, condition: Imported, person: Persona, items: Sequence[Item]
    ) -> dict[str, Answer]:
        instrument = condition.instruments[0]
        answers: dict[str, Answer] = {}
        for reading in store.readings(condition.name, person.id, instrument.name) if items else ():
            if reading.repeat == self.repeat:
                ids = (instrument.items[place].id for place in reading.shown.items)
                answers.update(zip(ids, reading.answers, strict=True))
        return {item.id: answers.get(item.id, Missing.SKIPPED) for item in items}

    def _check_open_answers(self, items: Sequence[Item], people: Sequence[Person]) -> None:
        """An import keeps open answers as they are, and from here they would go to a provider."""
        questions = {item.id: item.text or "" for item in items if item.is_open}
        given = {
            name: [one.answers[name] for one in people if not isinstance(one.answers[name], Missing)]
            for name in questions
        }
        for name in identifying(given, questions):
            if not is_kept(column_name(name), self.keep_identifying):
                raise InputError(
                    f"answers to {name!r} identify people; take it out of show or, to send them to the "
                    f'model, set keep_identifying = "{name}"'
                )

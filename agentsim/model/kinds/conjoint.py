"""A choice between profiles whose attributes are drawn at random."""

from collections.abc import Mapping
from itertools import count
from typing import Annotated, Self

from pydantic import Field, StrictInt, model_validator

from agentsim.errors import InputError, check_known
from agentsim.model.factors import Factor
from agentsim.model.item import Item
from agentsim.model.kinds.one_option import Choice
from agentsim.model.options import no_repeats
from agentsim.util import limits
from agentsim.util.seeds import uniforms
from agentsim.util.settings import ONE_OR_SEVERAL
from agentsim.util.tables import cell_text, column_name

_MOST_DRAWS = 2_000


class Conjoint(Choice):
    """An instrument holds it as one item for each of its `tasks`, which has that `task`'s number.

    Each entry of `forbid` names attributes with levels that may not all stand in one profile.
    """

    attributes: dict[str, Factor] = Field(min_length=1, max_length=limits.LEVELS)
    tasks: StrictInt = Field(1, ge=1, le=100)
    profiles: StrictInt = Field(2, ge=2, le=9)
    forbid: tuple[dict[str, Annotated[tuple[str, ...], ONE_OR_SEVERAL]], ...] = ()
    task: StrictInt | None = None

    @property
    def has_numbers_in_labels(self) -> bool:
        return False

    @model_validator(mode="after")
    def _can_be_drawn(self) -> Self:
        no_repeats("attribute", map(column_name, self.attributes))
        for combination in self.forbid:
            check_known("attribute in forbid", combination, self.attributes)
            for name, levels in combination.items():
                check_known(f"level of {name}", levels, self.attributes[name])
        if self.task is None and (self.labels or self.codes):
            raise InputError(f"the options of {self.id} are its profiles; remove its labels and codes")
        self.assigned(0, "", {})
        return self

    def expanded(self) -> list[Item]:
        if self.task is not None:
            return [self]
        numbers = range(1, self.profiles + 1)
        options = {"labels": tuple(f"Profile {number}" for number in numbers), "codes": tuple(numbers)}
        return [
            self.unchecked(id=f"{self.id}_{task}", outcome=self.outcome or self.id, task=task, **options)
            for task in range(1, self.tasks + 1)
        ]

    def layout(self) -> object:
        return self.id, list(self.attributes.items()), self.profiles, self.forbid, self.show_if

    def piped_texts(self) -> list[str | None]:
        return [*super().piped_texts(), *(text for own in self.attributes.values() for text in own.values())]

    def column_of(self, profile: int, attribute: str) -> str:
        """The name of the persona's attribute that holds what was shown."""
        return column_name(f"{self.id}_{profile}_{attribute}")

    def shown_attributes(self) -> list[tuple[int, str]]:
        """Each profile's number, with the name of each attribute."""
        return [(profile, name) for profile in range(1, self.profiles + 1) for name in self.attributes]

    def assigned_columns(self) -> dict[str, str]:
        return {
            self.column_of(profile, attribute): column_name(f"profile_{profile}_{attribute}")
            for profile, attribute in self.shown_attributes()
        }

    def assigned(self, seed: int, persona: str, given: Mapping[str, str]) -> dict[str, str]:
        """Every allowed profile is as likely as any other, and no task shows one twice."""
        choices = [list(levels) for levels in self.attributes.values()]
        names = self.assigned_names()
        if all(
            given.get(name) in levels for name, levels in zip(names, choices * self.profiles, strict=True)
        ):
            return {name: given[name] for name in names}
        drawn: list[list[str]] = []
        for draw in count():
            if draw > _MOST_DRAWS:
                raise InputError(f"{self.id} allows too few different profiles; add levels, or forbid less")
            chances = uniforms(len(choices), "profile", seed, persona, self.id, draw).tolist()
            profile = [
                levels[int(chance * len(levels))] for levels, chance in zip(choices, chances, strict=True)
            ]
            if profile not in drawn and not self._is_forbidden(profile):
                drawn.append(profile)
            if len(drawn) == self.profiles:
                break
        return dict(zip(names, (level for own in drawn for level in own), strict=True))

    def _is_forbidden(self, profile: list[str]) -> bool:
        shown = dict(zip(self.attributes, profile, strict=True))
        return any(all(shown[name] in levels for name, levels in own.items()) for own in self.forbid)

    def labels_for(self, labels: tuple[str, ...], assigned: Mapping[str, object]) -> tuple[str, ...]:
        described = [
            "; ".join(
                f"{name}: {levels[cell_text(assigned[self.column_of(profile, name)])]}"
                for name, levels in self.attributes.items()
            )
            for profile in range(1, self.profiles + 1)
        ]
        return (*described, *labels[self.profiles :])

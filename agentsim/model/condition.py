"""One arm of a study with everything filled in, as it is stored in a run."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from agentsim.backends import BackendSettings
from agentsim.errors import InputError
from agentsim.model.calls import Messages
from agentsim.model.instrument import Instrument
from agentsim.model.templates import Prompt
from agentsim.personas import PersonaSettings
from agentsim.util import limits
from agentsim.util.settings import Settings


class Asking(Settings):
    """The `[asking]` table of a study."""

    prompt: str = "standard"
    method: Literal["choice", "probabilities", "stated"] = "choice"
    reason: bool = False
    memory: bool = False
    items_per_request: int = Field(20, ge=1, le=limits.ITEMS)
    option_order: Literal["fixed", "reversed", "shuffled"] = "fixed"
    item_order: Literal["fixed", "shuffled"] = "fixed"
    unknown_sex: Literal["male", "female"] = "male"
    attempts: int = Field(5, ge=1, le=20)

    @field_validator("prompt", mode="before")
    @classmethod
    def _a_path_is_a_name(cls, prompt: Any) -> Any:
        return str(prompt) if isinstance(prompt, Path) else prompt

    def identity(self) -> dict[str, Any]:
        """What makes answers unlike. The prompt is compared by its text, not by its name."""
        return self.model_dump(exclude={"prompt", "attempts"})


class Budget(Settings):
    """The most that a run file may have cost, over all the times that it is resumed."""

    usd: float | None = Field(None, gt=0)
    tokens: int | None = Field(None, gt=0)


class Condition(Settings):
    name: str
    seed: int
    repeats: int = Field(ge=1, le=limits.REPEATS)
    instruments: tuple[Instrument, ...] = Field(min_length=1)
    personas: PersonaSettings
    backend: BackendSettings
    asking: Asking
    prompt: Prompt
    writer: BackendSettings | None = None
    writing_prompt: Prompt | None = None
    budget: Budget | None = None
    imported_from: str | None = None
    example_prompts: dict[str, Messages] = Field(default_factory=dict)  # by instrument, for the record

    @classmethod
    def of_import(cls, name: str, origin: str, instrument: Instrument, repeats: int) -> Self:
        """Answers collected elsewhere. How they were asked is not known."""
        return cls(
            name=name,
            seed=1,
            repeats=repeats,
            instruments=(instrument,),
            personas=PersonaSettings(source="file", path=origin),
            backend=BackendSettings(model="imported"),
            asking=Asking(),
            prompt=Prompt(name="imported", source="", includes={}),
            imported_from=origin,
        )

    @model_validator(mode="after")
    def _instruments_differ(self) -> Self:
        names = [instrument.name for instrument in self.instruments]
        if len(set(names)) < len(names):
            raise InputError("two instruments have the same name; rename or drop one")
        return self

    @property
    def scores_in_process(self) -> bool:
        """Whether one call gives the probabilities of all of an instrument's items."""
        return (
            self.asking.method == "probabilities" and (self.backend.replays or self.backend.kind) == "local"
        )

    @property
    def draw_temperature(self) -> float | None:
        """Stated probabilities are drawn from as they are: the temperature was that of their writing."""
        return self.backend.temperature if self.asking.method == "probabilities" else None

    @property
    def answers_each(self) -> int:
        return self.repeats * sum(len(instrument.items) for instrument in self.instruments)

    def instrument(self, name: str) -> Instrument:
        return next(instrument for instrument in self.instruments if instrument.name == name)

    def identity(self) -> dict[str, Any]:
        """All that must stay the same for new answers to join the stored ones."""
        tables = {"backend": self.backend, "asking": self.asking, "personas": self.personas}
        return {
            "seed": self.seed,
            **{
                f"{name}.{key}": value
                for name, table in tables.items()
                for key, value in table.identity().items()  # type: ignore[attr-defined]
            },
            "the prompt's text": self.prompt.identity(),
            "personas.writer": self.writer and self.writer.identity(),
            "the writing prompt's text": self.writing_prompt and self.writing_prompt.identity(),
        }

    def differences(self, stored: "Condition") -> Iterator[str]:
        """How answers under this condition would be unlike those under `stored`."""
        was, now = stored.identity(), self.identity()
        for key in was | now:
            if was.get(key) != now.get(key):
                values = ["unset" if v is None else repr(v) for v in (was.get(key), now.get(key))]
                brief = max(map(len, values)) < 100
                yield f"{key} was {values[0]} and is now {values[1]}" if brief else f"{key} differs"
        names = {instrument.name for instrument in stored.instruments}
        for instrument in self.instruments:
            # Where only the population is built, no wording has been fetched.
            if instrument.name in names and instrument.items[0].text:
                was, now = _wording(stored.instrument(instrument.name)), _wording(instrument)
                for part in [part for part in was | now if was.get(part) != now.get(part)][:1]:
                    yield f"the wording of {instrument.name} differs ({part})"


def _wording(instrument: Instrument) -> dict[str, Any]:
    """What respondents see. The scoring key is no part of it, so a slip there can be mended."""
    return {
        "labels": instrument.labels,
        "instructions": instrument.instructions,
        **{
            f"item {i.id}": (i.text, i.text_female, i.labels, i.show_if, instrument.instructions_for(i))
            for i in instrument.items
        },
        "order of items": [item.id for item in instrument.items],
    }

"""The `[asking]` and `[discussion]` tables of a study."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict

from pydantic import Field, StrictInt, StringConstraints, field_validator

from agentsim.asking.methods import METHODS, why_not_drawn
from agentsim.errors import InputError, check_known, listing
from agentsim.model.condition import Asking, Model
from agentsim.model.discussion import Discussion
from agentsim.model.instrument import Instrument
from agentsim.model.templates import Template
from agentsim.util import limits
from agentsim.util.files import PathLike
from agentsim.util.settings import ONE_OR_SEVERAL, Settings
from agentsim.util.tables import column_name

_MOST_SPEAKERS, _MOST_ROUNDS, _USUAL_ROUNDS = 100, 100, 3


class AskingKeys(TypedDict, total=False):
    prompt: PathLike
    method: Literal["choice", "probabilities", "stated"]
    reason: bool
    memory: bool
    items_per_request: int
    option_order: Literal["fixed", "reversed", "shuffled"]
    item_order: Literal["fixed", "shuffled"]
    unknown_sex: Literal["male", "female"]
    attempts: int
    wording: Mapping[str, str] | PathLike


class AskingSettings(Settings):
    prompt: str = "standard"
    method: str | None = None
    reason: bool = False
    memory: bool | None = None
    items_per_request: int = Field(20, ge=1, le=limits.ITEMS)
    option_order: Literal["fixed", "reversed", "shuffled"] = "fixed"
    item_order: Literal["fixed", "shuffled"] = "fixed"
    unknown_sex: Literal["male", "female"] = "male"
    attempts: int = Field(5, ge=1, le=20)

    @field_validator("prompt", mode="before")
    @classmethod
    def _a_path_is_a_name(cls, prompt: Any) -> Any:
        return str(prompt) if isinstance(prompt, Path) else prompt

    def for_model(self, model: Model, instruments: Sequence[Instrument]) -> Asking:
        """With the method and the memory that suit the model and the instruments, unless they are named."""
        if self.method is not None:
            check_known("method", [self.method], METHODS)
        memory = self.memory
        if memory is None:
            is_allowed = self.method is None or METHODS[self.method].allows_memory
            memory = is_allowed and any(one.memory for one in instruments)
        can_be_scored = model.is_in_process and not memory and not any(map(why_not_drawn, instruments))
        method = self.method or ("probabilities" if can_be_scored else "choice")
        if memory and not METHODS[method].allows_memory:
            raise InputError('memory needs one answer to follow another; set method = "choice"')
        if method == "stated" and self.reason:
            raise InputError("stated probabilities come with no reason; remove reason")
        keys: dict[str, Any] = self.model_dump() | {"method": method, "memory": memory}
        if METHODS[method].asks_items_singly:
            self._check_one_at_a_time(model)
            keys["items_per_request"] = 1
        return Asking(**keys)

    def _check_one_at_a_time(self, model: Model) -> None:
        unused = {
            "items_per_request": self.given().get("items_per_request", 1) != 1,
            "item_order": self.item_order != "fixed",
            "reason": self.reason,
            "backend.top_p": "top_p" in model.settings,
            "backend.max_tokens": "max_tokens" in model.settings and model.is_in_process,
        }
        if names := [name for name, is_set in unused.items() if is_set]:
            raise InputError(
                f"probabilities are read one item at a time, so {listing(names)} would do nothing; "
                'remove that, or set method = "choice"'
            )


class DiscussionKeys(TypedDict, total=False):
    topic: str
    questions: Sequence[str]
    size: int
    rounds: int
    words: int
    alike: str
    mixed: str
    prompt: PathLike


_Said = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=limits.TEXT_CHARACTERS)
]


class DiscussionSettings(Settings):
    topic: _Said | None = None
    questions: Annotated[list[_Said], ONE_OR_SEVERAL] = Field(default_factory=list, max_length=_MOST_ROUNDS)
    size: StrictInt = Field(6, ge=2, le=_MOST_SPEAKERS)
    rounds: StrictInt | None = Field(None, ge=1, le=_MOST_ROUNDS)
    words: StrictInt = Field(60, ge=5, le=2000)
    alike: str | None = None
    mixed: str | None = None
    prompt: str | Path = "turn"

    def record(self, folder: Path) -> Discussion:
        if not self.topic and not self.questions:
            raise InputError(
                'there is nothing to talk about; add topic = "..." or questions = ["...", "..."]'
            )
        if self.alike and self.mixed:
            raise InputError("groups are either alike or mixed on an attribute; remove one of the two")
        rounds = self.rounds or len(self.questions) or _USUAL_ROUNDS
        if rounds < len(self.questions):
            raise InputError(
                f"each question takes a round at least; raise rounds to {len(self.questions)}, or remove it"
            )
        return Discussion(
            topic=self.topic,
            questions=self.questions,
            size=self.size,
            rounds=rounds,
            words=self.words,
            alike=column_name(self.alike) if self.alike else None,
            mixed=column_name(self.mixed) if self.mixed else None,
            template=Template.load(str(self.prompt), folder, "discussion"),
            recap=Template.load("recap", folder, "discussion"),
        )

"""The keys of a study, and the forms that their values may take in Python."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict

from agentsim.asking.settings import AskingKeys, DiscussionKeys
from agentsim.backends.presets import BackendLike
from agentsim.model.instrument import Instrument
from agentsim.model.persona import Persona
from agentsim.util.files import PathLike

InstrumentLike: TypeAlias = PathLike | Instrument | Mapping[str, Any]
InstrumentsLike: TypeAlias = InstrumentLike | Sequence[InstrumentLike]
PersonasLike: TypeAlias = PathLike | Persona | Iterable[Persona | str | Mapping[str, Any]] | Mapping[str, Any]

if TYPE_CHECKING:
    import pandas as pd


class BudgetKeys(TypedDict, total=False):
    usd: float
    tokens: int


class ConditionKeys(TypedDict, total=False):
    seed: int
    instrument: InstrumentsLike
    repeats: int
    personas: "PersonasLike | pd.DataFrame"
    backend: BackendLike
    asking: AskingKeys
    discussion: DiscussionKeys | Literal[False]
    budget: BudgetKeys


class StudyKeys(ConditionKeys, total=False):
    conditions: Mapping[str, ConditionKeys]
    grid: Mapping[str, Any]
    folder: PathLike

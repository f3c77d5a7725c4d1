"""The plug-in set. Built-in analyses register as anyone's do: by decorator and entry point."""

import inspect
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import EntryPoint, entry_points
from typing import Annotated, Any, TypeVar, get_type_hints, overload

from pydantic import ConfigDict, create_model

from agentsim.analysis.measures.traits import planted_caveat
from agentsim.analysis.result import Result
from agentsim.analysis.snapshot import Basis, NotApplicable, Snapshot
from agentsim.errors import AgentsimError, InputError, listing, unknown
from agentsim.results.responses import Responses
from agentsim.util.settings import ONE_OR_SEVERAL, Settings, within

log = logging.getLogger(__name__)

Function = TypeVar("Function", bound=Callable[..., Result])

ENTRY_POINTS = "agentsim.analyses"
_registered: dict[str, "Analysis"] = {}


@dataclass(frozen=True)
class Needs:
    """What a condition must have. Those that do not are left out, and the result says so."""

    personas: int = 1
    repeats: int = 1
    profiles: bool = False
    ages: bool = False
    scales: bool = False
    ratings: bool = True  # if False, the parts hold unordered and open items too

    def unmet(self, part: Responses) -> str | None:
        answering = part.answering()
        people = answering.personas
        if self.scales and not part.instrument.key():
            return "an instrument with scales"
        if self.profiles and not any(persona.profile for persona in people):
            return "personas with profiles"
        if self.ages and all(persona.age is None for persona in people):
            return "personas with ages"
        people = [
            p for p in people if (p.profile or not self.profiles) and (p.age is not None or not self.ages)
        ]
        if len(people) < self.personas:
            return f"{self.personas} or more personas with answers, not {len(people)}"
        if (answering.missing == 0).sum(axis=1).max(initial=0) < self.repeats:
            return f"{self.repeats} or more repeats"
        return None


class _CommonOptions(Settings):
    model_config = ConfigDict(arbitrary_types_allowed=True)

    condition: Annotated[list[str], ONE_OR_SEVERAL] | None = None
    instrument: str | None = None
    basis: Basis = "draws"


@dataclass(frozen=True)
class Analysis:
    """`question` is what its first finding answers; the report leads with those that have one."""

    name: str
    function: Callable[..., Result]
    needs: Needs
    question: str | None

    @property
    def summary(self) -> str:
        return (inspect.getdoc(self.function) or "").partition("\n")[0]

    @cached_property
    def options(self) -> type[_CommonOptions]:
        """The function's parameters after the first, with their types, as a model."""
        hints = get_type_hints(self.function, include_extras=True)
        fields: dict[str, Any] = {
            own.name: (hints.get(own.name, Any), ... if own.default is own.empty else own.default)
            for own in list(inspect.signature(self.function).parameters.values())[1:]
        }
        return create_model(self.name, __base__=_CommonOptions, **fields)

    def apply(self, run: Snapshot, given: Mapping[str, Any]) -> Result:
        with within(self.name):
            options = self.options(**given)
        chosen = run.select(options.condition, options.instrument, options.basis)
        chosen = chosen if self.needs.ratings else replace(chosen, parts=chosen.whole)
        unmet = {chosen.label(part): need for part in chosen.parts if (need := self.needs.unmet(part))}
        parts = [part for part in chosen.parts if chosen.label(part) not in unmet]
        if not parts and options.basis == "expected" and self.needs.repeats > 1:
            raise NotApplicable("repeats, which expected values lack; leave out basis", self.name)
        if not parts:
            # What the largest condition lacks, since a no-persona baseline lacks nearly everything.
            largest = max(chosen.parts, key=lambda part: len(part.personas), default=None)
            need = unmet[chosen.label(largest)] if largest else "answers to rating items"
            raise NotApplicable(need, self.name)
        own = {name: getattr(options, name) for name in self.options.model_fields}
        wanted = inspect.signature(self.function).parameters
        try:
            result = self.function(
                replace(chosen, parts=parts), **{n: v for n, v in own.items() if n in wanted}
            )
        except NotApplicable as error:
            raise NotApplicable(error.need, self.name) from None
        if not isinstance(result, Result):
            raise InputError(f"the analysis {self.name!r} must return an agentsim.analysis.Result")
        remarks = [f"{label} is left out: it needs {need}." for label, need in unmet.items()]
        if caveat := planted_caveat(parts):
            remarks.append(caveat)
        if drawn := dict.fromkeys(part.condition.name for part in parts if part.probabilities is not None):
            what = "seeded draws from" if options.basis == "draws" else "expected values of"
            whose = "" if all(part.probabilities is not None for part in parts) else f" of {listing(drawn)}"
            has_noise = options.basis == "draws" and self.needs.repeats < 2
            remarks.append(
                f"The answers{whose} are {what} stored probabilities."
                + " The option basis=expected leaves out the noise of the draws." * has_noise
            )
        findings = [*result.findings, *remarks]
        return Result(findings, result.tables, result.figures, result.lead, self.name, self.question)


@overload
def analysis(function: Function, *, name: str | None = None) -> Function: ...
@overload
def analysis(
    *, name: str | None = None, needs: Needs | None = None, question: str | None = None
) -> Callable[[Function], Function]: ...
def analysis(
    function: Callable[..., Result] | None = None,
    *,
    name: str | None = None,
    needs: Needs | None = None,
    question: str | None = None,
) -> Any:
    """Register a function of a `Snapshot` and keyword options, under its own name by default."""

    def register(function: Callable[..., Result]) -> Callable[..., Result]:
        new = Analysis(name or function.__name__, function, needs or Needs(), question)
        # A notebook may define its own again, but must not pass it off as another package's.
        owners = [point.module for point in _points() if point.name == new.name]
        if owners and not any(function.__module__.startswith(owner.partition(".")[0]) for owner in owners):
            raise InputError(f"there is already an analysis named {new.name!r}; choose another name")
        _registered[new.name] = new
        return function

    return register(function) if function else register


def _points() -> list[EntryPoint]:
    return list(entry_points(group=ENTRY_POINTS))


def _load(point: EntryPoint) -> None:
    try:
        loaded = point.load()
    except Exception as error:
        raise AgentsimError(
            f"the plug-in {point.value} cannot be loaded ({error}); mend or uninstall it"
        ) from error
    if point.name not in _registered and callable(loaded):
        analysis(loaded, name=point.name)


def find(name: str) -> Analysis:
    """One analysis. Only its own plug-in is imported."""
    for point in _points():
        if point.name == name and name not in _registered:
            _load(point)
    if name not in _registered:
        raise unknown("analysis", name, analyses())
    return _registered[name]


def analyses() -> dict[str, Analysis]:
    """Every analysis by name. A broken plug-in is passed over with a warning."""
    for point in _points():
        try:
            _load(point)
        except AgentsimError as error:
            log.warning("%s", error)
    return dict(sorted(_registered.items()))

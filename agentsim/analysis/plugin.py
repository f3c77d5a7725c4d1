"""An analysis: a function, with its options checked and its needs met before it is called."""

import inspect
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, get_type_hints

from pydantic import ConfigDict, Field, create_model
from pydantic.fields import FieldInfo

from agentsim.analysis.finding import Finding
from agentsim.analysis.measures import caveats
from agentsim.analysis.measures.traits import planted_caveat
from agentsim.analysis.needs import Needs
from agentsim.analysis.result import Result
from agentsim.analysis.snapshot import Basis, NotApplicable, Snapshot
from agentsim.errors import InputError, listing
from agentsim.results.responses import Responses
from agentsim.util.settings import ONE_OR_SEVERAL, Settings, within


class CommonOptions(Settings):
    model_config = ConfigDict(arbitrary_types_allowed=True)

    condition: Annotated[list[str], ONE_OR_SEVERAL] | None = Field(None, description="Only these conditions.")
    instrument: str | None = Field(None, description="Only this instrument.")
    basis: Basis | None = Field(
        None, description='Of stored probabilities, "draws" or "expected" values; by default, as suits it.'
    )


@dataclass(frozen=True, repr=False)
class Analysis:
    """`question` is what its findings answer; the report leads with the analyses that have one."""

    name: str
    function: Callable[..., Result]
    needs: Needs
    question: str | None
    basis: Basis = "draws"
    counts_noise: bool = False
    allows_for_talk: bool = False

    @property
    def summary(self) -> str:
        return (inspect.getdoc(self.function) or "").partition("\n")[0]

    @cached_property
    def options(self) -> type[CommonOptions]:
        """The function's parameters after the first, with their types, as a model."""
        hints = get_type_hints(self.function, include_extras=True)
        fields: dict[str, Any] = {
            own.name: (hints.get(own.name, Any), ... if own.default is own.empty else own.default)
            for own in list(inspect.signature(self.function).parameters.values())[1:]
        }
        return create_model(self.name, __base__=CommonOptions, **fields)

    def help(self) -> str:
        """What it does, and its own options."""
        own = {n: f for n, f in self.options.model_fields.items() if n not in CommonOptions.model_fields}
        return "\n".join([textwrap.fill(f"{self.name}: {self.summary}", 100), *option_lines(own)])

    def apply(self, run: Snapshot, given: Mapping[str, Any]) -> Result:
        with within(self.name):
            options = self.options(**given)
        basis = self._basis_for(run, options.basis)
        chosen = run.select(options.condition, options.instrument, basis)
        if not self.needs.ratings:
            chosen = replace(chosen, parts=chosen.whole)
        elif self.needs.numbers and chosen.number_scales():
            chosen = chosen.with_numbers()
        parts, remarks = self._usable(chosen, basis)
        wanted = inspect.signature(self.function).parameters
        keywords = {name: getattr(options, name) for name in self.options.model_fields if name in wanted}
        try:
            result = self.function(replace(chosen, parts=parts), **keywords)
        except NotApplicable as error:
            raise NotApplicable(error.need, self.name) from None
        if not isinstance(result, Result):
            raise InputError(f"the analysis {self.name!r} must return an agentsim.analysis.Result")
        remarks += filter(None, [planted_caveat(parts), self._basis_remark(parts, basis)])
        named_parts = {(part.condition.name, part.instrument.name): part for part in parts}
        verdicts = [
            self._qualified(verdict, named_parts.get((verdict.condition or "", verdict.instrument or "")))
            for verdict in result.verdicts
        ]
        reworded = {str(old): str(new) for old, new in zip(result.verdicts, verdicts, strict=True)}
        findings, lead = ([reworded.get(one, one) for one in own] for own in (result.findings, result.lead))
        named = Result([*findings, *remarks], result.tables, result.figures, lead, self.name, self.question)
        named.verdicts, named.basis = verdicts, basis
        return named

    def _qualified(self, finding: Finding, part: Responses | None) -> Finding:
        if part is None:
            return finding
        if not self.counts_noise:
            finding = caveats.beside_persona_share(finding, part)
        if not self.allows_for_talk:
            finding = caveats.after_a_talk(finding, part)
        return caveats.with_planted_traits(finding, part)

    def _basis_for(self, run: Snapshot, asked: Basis | None) -> Basis:
        if self.needs.draws:
            return "draws"
        has_probabilities = any(part.probabilities is not None for part in run.whole)
        return asked or (self.basis if has_probabilities else "draws")

    def _usable(self, run: Snapshot, basis: Basis) -> tuple[list[Responses], list[str]]:
        """The parts that meet its needs, and sentences on what is left out."""
        unmet = {run.label(part): need for part in run.parts if (need := self.needs.unmet(part))}
        parts = [part for part in run.parts if run.label(part) not in unmet]
        if not parts and basis == "expected" and self.needs.repeats > 1:
            raise NotApplicable("repeats, which expected values lack; leave out basis", self.name)
        remarks = [f"{label} is left out: it needs {need}." for label, need in unmet.items()]
        if self.needs.ratings and not self.needs.numbers and (scales := run.number_scales()):
            if not any(part.instrument.key() for part in run.parts) and self.needs.scales:
                raise NotApplicable(f"scales of ratings, not of number items ({listing(scales)})", self.name)
            remarks.append(
                f"This analysis is of ratings, so scales of numbers are left out: {listing(scales, 10)}."
            )
        if not parts:
            # What the largest condition lacks, since a no-persona baseline lacks nearly everything.
            largest = max(run.parts, key=lambda part: len(part.personas), default=None)
            raise NotApplicable(
                unmet[run.label(largest)] if largest else "answers to rating items", self.name
            )
        return parts, remarks

    def _basis_remark(self, parts: list[Responses], basis: Basis) -> str | None:
        drawn = [part.condition.name for part in parts if part.probabilities is not None]
        if not drawn:
            return None
        whose = "" if len(drawn) == len(parts) else f" of {listing(dict.fromkeys(drawn))}"
        if basis == "expected":
            return f"The answers{whose} are expected values of stored probabilities."
        return f"The answers{whose} are seeded draws from stored probabilities."

    def __repr__(self) -> str:
        return f"<Analysis {self.name}: {self.question or self.summary}>"


def option_lines(fields: Mapping[str, FieldInfo]) -> list[str]:
    lines = []
    for name, field in fields.items():
        title = name
        if not field.is_required() and field.default is not None:
            title += f"={str(field.default).lower() if isinstance(field.default, bool) else field.default}"
        text = f"  {title:<20} {field.description or ''}".rstrip()
        lines.append(textwrap.fill(text, 100, subsequent_indent=" " * 23))
    return lines

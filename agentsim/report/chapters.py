"""Every analysis applied to a run: its result, or why there is none."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from agentsim.analysis import Analysis, NotApplicable, Result, Snapshot, analyses
from agentsim.analysis.measures.profiles.grounding import embedded
from agentsim.analysis.registry import BUILT_IN, find
from agentsim.errors import AgentsimError, InputError, unknown
from agentsim.report.guide import Guide, guide_to
from agentsim.util.progress import progress_display
from agentsim.util.settings import within

log = logging.getLogger(__name__)

# From either size the work takes long enough that a log, too, should show its progress.
_MANY_ANSWERS, _MANY_PARTS = 500_000, 10

Plan = list[tuple[Analysis, dict[str, Any]]]


@dataclass(frozen=True)
class Chapter:
    """Without a result, it has the `need` that the run does not meet, or the `failure` of the analysis."""

    analysis: Analysis
    options: dict[str, Any]
    result: Result | None = None
    need: str | None = None
    failure: str | None = None

    @property
    def name(self) -> str:
        return self.analysis.name

    @property
    def guide(self) -> Guide:
        return guide_to(self.analysis)

    @property
    def title(self) -> str:
        return self.guide.title or self.analysis.question or self.name.replace("_", " ").capitalize()


def plan_of(options: Mapping[str, Mapping[str, Any]], human: Path | None, basis: str | None) -> Plan:
    """Each analysis with its options, checked before any work. `options` holds each one's own, by name."""
    known = analyses()
    for name, own in options.items():
        if name not in known:
            raise unknown("analysis", name, known)
        if not isinstance(own, Mapping):
            raise InputError(f"an option belongs to an analysis, as in {name}.KEY=VALUE")
        with within(name):
            known[name].options(**own)

    plan = []
    for name in dict.fromkeys([*(name for name in BUILT_IN if name in known), *known]):
        common: dict[str, Any] = {}
        if basis and known[name].needs.repeats < 2:
            common["basis"] = basis
        if human and "human" in known[name].options.model_fields:
            common["human"] = human
        plan.append((known[name], {**common, **options.get(name, {})}))
    return plan


def chapters_of(run: Snapshot, plan: Plan) -> Iterator[Chapter]:
    """In the order in which they are done, so that the caller can draw one while another is worked out."""
    is_long = len(run.whole) >= _MANY_PARTS or sum(part.values.size for part in run.whole) >= _MANY_ANSWERS
    with ExitStack() as stack:
        advance = stack.enter_context(progress_display(True if is_long else None))("Analyses", len(plan))
        aside = {
            analysis.name: stack.enter_context(_aside(analysis, run, options))
            for analysis, options in plan
            if is_long and _can_go_aside(analysis, run, options)
        }
        for analysis, options in sorted(plan, key=lambda one: one[0].name in aside):
            yield _chapter(analysis, options, aside.get(analysis.name, partial(analysis.apply, run, options)))
            advance(1)


def in_order(chapters: Iterable[Chapter], plan: Plan) -> list[Chapter]:
    names = [analysis.name for analysis, _ in plan]
    return sorted(chapters, key=lambda chapter: names.index(chapter.name))


def _can_go_aside(analysis: Analysis, run: Snapshot, options: dict[str, Any]) -> bool:
    if not guide_to(analysis).is_slow or all(map(analysis.needs.unmet, run.parts)):
        return False
    return not callable(options.get("embedder"))  # a user's function may not survive the move


@contextmanager
def _aside(analysis: Analysis, run: Snapshot, options: dict[str, Any]) -> Iterator[Callable[[], Result]]:
    """Begin an analysis in a second process, and give the function that waits for its result."""
    # Unlike the standard library's, this pool does not run the user's script again in the new process.
    from loky import ProcessPoolExecutor

    # Embedded here, the profiles serve both processes. The analysis will report any error itself.
    embedder = getattr(analysis.options(**options), "embedder", None)
    with suppress(AgentsimError):
        for part in run.parts:
            if embedder is not None and not analysis.needs.unmet(part):
                embedded(run, part, embedder)
    pool = ProcessPoolExecutor(1)
    try:
        yield pool.submit(_applied, analysis.name, run, options).result
    finally:
        pool.shutdown(kill_workers=True)


def _applied(name: str, run: Snapshot, options: dict[str, Any]) -> Result:
    return find(name).apply(run, options)


def _chapter(analysis: Analysis, options: dict[str, Any], work: Callable[[], Result]) -> Chapter:
    try:
        return Chapter(analysis, options, work())
    except NotApplicable as error:
        return Chapter(analysis, options, need=error.need)
    except Exception as error:  # any plug-in may fail in any way, and the rest are still worth having
        return Chapter(analysis, options, failure=noted_failure(f"The analysis {analysis.name}", error))


def noted_failure(subject: str, error: Exception) -> str:
    failure = str(error) if isinstance(error, AgentsimError) else f"{type(error).__name__}: {error}"
    log.warning("%s failed: %s", subject, failure)
    return failure

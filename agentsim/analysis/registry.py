"""The set of analyses. The built-in ones register as anyone's do, by the decorator."""

import logging
from collections.abc import Callable
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from typing import Any, TypeVar, overload

from agentsim.analysis.needs import Needs
from agentsim.analysis.plugin import Analysis
from agentsim.analysis.result import Result
from agentsim.analysis.snapshot import Basis
from agentsim.errors import AgentsimError, InputError, unknown
from agentsim.util.registry import load_entry_point, only_entry_point

log = logging.getLogger(__name__)

Function = TypeVar("Function", bound=Callable[..., Result])

# Each one's module in `builtin/`, in the order in which the report has them.
BUILT_IN = {
    "verdict": "verdict",
    "fidelity": "fidelity",
    "effects": "effects",
    "deliberation": "deliberation",
    "accuracy": "accuracy",
    "calibrate": "calibrate",
    "adherence": "adherence",
    "pci": "pci",
    "reliability": "reliability",
    "stability": "stability",
    "identifiability": "identifiability",
    "cfa": "cfa",
    "invariance": "invariance",
    "recovery": "recovery",
    "robustness": "robustness",
    "curves": "curves",
    "scaling": "scaling",
    "rectify": "rectify",
    "profile": "mean_scores",
    "frequencies": "frequencies",
}
_registered: dict[str, Analysis] = {}


@overload
def analysis(function: Function, *, name: str | None = None) -> Function: ...
@overload
def analysis(
    *,
    name: str | None = None,
    needs: Needs | None = None,
    question: str | None = None,
    basis: Basis = "draws",
    counts_noise: bool = False,
    allows_for_talk: bool = False,
) -> Callable[[Function], Function]: ...
def analysis(
    function: Callable[..., Result] | None = None,
    *,
    name: str | None = None,
    needs: Needs | None = None,
    question: str | None = None,
    basis: Basis = "draws",
    counts_noise: bool = False,
    allows_for_talk: bool = False,
) -> Any:
    """Register a function of a `Snapshot` and keyword options, under its own name by default.

    `basis` is what it is given where a run stores probabilities, unless the user says otherwise.

    A pass on expected values is `unclear` where single answers are mostly noise, unless the analysis
    `counts_noise` itself. Any finding on personas who talked in groups is `unclear`, unless the analysis
    `allows_for_talk` in its tests.
    """

    def register(function: Callable[..., Result]) -> Callable[..., Result]:
        new = Analysis(
            name or function.__name__,
            function,
            needs or Needs(),
            question,
            basis,
            counts_noise,
            allows_for_talk,
        )
        if not _may_register(function.__module__, new.name):
            raise InputError(f"there is already an analysis named {new.name!r}; choose another name")
        _registered[new.name] = new
        return function

    return register(function) if function else register


def _may_register(module: str, name: str) -> bool:
    """A notebook may define its own again, but nothing may pass itself off as another package's."""
    if name in BUILT_IN:
        return module == _module_of(name)
    owners = {point.module.partition(".")[0] for point in _points() if point.name == name}
    return not owners or module.partition(".")[0] in owners


def _module_of(name: str) -> str:
    return f"agentsim.analysis.builtin.{BUILT_IN[name]}"


def _points() -> list[EntryPoint]:
    return list(entry_points(group="agentsim.analyses"))


def find(name: str) -> Analysis:
    """One analysis. Only its own module is imported."""
    if name in BUILT_IN:
        import_module(_module_of(name))
    elif point := only_entry_point(_points(), name, "analysis"):
        loaded = load_entry_point(point)
        if name not in _registered and callable(loaded):
            _registered[name] = Analysis(name, loaded, Needs(), None)
    if name not in _registered:
        raise unknown(
            "analysis", name, dict.fromkeys([*BUILT_IN, *_registered, *(p.name for p in _points())])
        )
    return _registered[name]


def analyses() -> dict[str, Analysis]:
    """Every analysis by name. A broken plug-in is passed over with a warning."""
    for point in _points():
        if point.name in BUILT_IN and point.module.partition(".")[0] != "agentsim":
            log.warning("The plug-in %s is passed over: %r is a built-in analysis.", point.value, point.name)
    for name in dict.fromkeys([*BUILT_IN, *(point.name for point in _points())]):
        try:
            find(name)
        except AgentsimError as error:
            log.warning("%s", error)
    return dict(sorted(_registered.items()))

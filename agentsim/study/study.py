"""A study: who answers what, through which model, under which conditions."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import TYPE_CHECKING, Any, Self

from pydantic import Field, PrivateAttr, StrictInt

from agentsim.engine.background import Interrupt, without_blocking
from agentsim.engine.collect import collect
from agentsim.engine.design import Design, prepare
from agentsim.engine.enrolment import kept_responses
from agentsim.engine.estimate import Plan, estimate
from agentsim.engine.execution import Execution
from agentsim.engine.progress import progress_display
from agentsim.model.condition import Budget, Condition
from agentsim.personas.wikimedia import Fetched
from agentsim.run import PathLike, Run
from agentsim.study.grid import expanded
from agentsim.study.resolve import resolve
from agentsim.util import limits
from agentsim.util.settings import Settings, read_toml, within

if TYPE_CHECKING:
    import pandas as pd


class _Layer(Settings):
    """The keys that a study sets, and that each of its conditions may override."""

    seed: StrictInt = 1
    instrument: Any = None
    repeats: StrictInt = Field(1, ge=1, le=limits.REPEATS)
    personas: Any = None
    backend: Any = None
    asking: dict[str, Any] | None = None
    budget: Budget | None = None


class Study(_Layer):
    """Takes the keys of a study file.

    `instrument` may also be an `Instrument`, and `personas` a list of `Persona`, a DataFrame or a
    path. Relative paths count from `folder`.
    """

    conditions: dict[str, _Layer] = Field(default_factory=dict)
    grid: dict[str, Any] = Field(default_factory=dict)
    folder: Path = Path()

    _resolved: list[Condition] = PrivateAttr()

    def __init__(self, /, **data: Any) -> None:
        super().__init__(**data)
        common = {key: getattr(self, key) for key in _Layer.model_fields}
        conditions = {name: _given(layer) for name, layer in self.conditions.items()}
        if self.grid:
            with within("grid"):
                conditions = {
                    name: _given(_Layer(**own)) for name, own in expanded(self.grid, conditions).items()
                }
        self._resolved = []
        for name, own in conditions.items():
            with within(f"condition {name!r}"):
                self._resolved.append(resolve(name, common, own, self.folder))
        if not conditions:
            self._resolved.append(resolve("default", common, {}, self.folder))

    @classmethod
    def load(cls, path: PathLike, **defaults: Any) -> Self:
        """Read a study file. `defaults` stand for keys that it leaves out."""
        path = Path(path)
        data = read_toml(path)
        with within(path):
            return cls(**defaults | data | {"folder": path.parent})

    def plan(self, run: PathLike | None = None) -> Plan:
        """Requests, tokens, cost and a sample prompt, without a call. With `run`, of what is left."""
        return estimate(self._design(), None if run is None else Path(run))

    def run(
        self,
        path: PathLike | None = None,
        *,
        retry_missing: bool = False,
        progress: bool | None = None,
        ray: str | bool | None = None,
        batch: bool = False,
        shard: str | None = None,
    ) -> Run:
        """Collect the answers into the file at `path`, resuming it if it exists.

        Args:
            path: The run file. Without one, it goes to a new temporary folder.
            retry_missing: Give answers that are still missing a fresh set of attempts.
            progress: Whether to show progress; by default, only in a terminal or a notebook.
            ray: True (or "local") or a cluster's address, to host the backends on Ray.
            batch: Use the provider's batch API.
            shard: As in "2/8", to ask only that part of the personas.

        Raises:
            RunStopped: Some requests are unanswered. The same call resumes.
        """
        return self._collect(path, Execution(retry_missing, True, ray, batch, shard), progress, Interrupt())

    async def arun(
        self, path: PathLike | None = None, *, progress: bool | None = None, **options: Any
    ) -> Run:
        """`run` for async code. It leaves the caller's event loop free."""
        return await without_blocking(lambda stop: self._collect(path, Execution(**options), progress, stop))

    def population(
        self, run: PathLike | None = None, *, retry_missing: bool = False, progress: bool | None = None
    ) -> "pd.DataFrame":
        """Build the personas and write their profiles, asking them nothing.

        What is written or fetched is kept in `run`, where a later `study.run(run)` finds it.
        """
        if run is not None or self.population_is_costly:
            return self._collect(
                run, Execution(retry_missing, to_ask=False), progress, Interrupt()
            ).personas()
        with TemporaryDirectory() as folder:
            return self.population(Path(folder) / "run.db")

    @property
    def population_is_costly(self) -> bool:
        return any(c.writer or c.personas.source == "wikidata" for c in self._resolved)

    def _collect(
        self, path: PathLike | None, execution: Execution, progress: bool | None, interrupt: Interrupt
    ) -> Run:
        file = Path(mkdtemp(prefix="agentsim-")) / "run.db" if path is None else Path(path).expanduser()
        with kept_responses(self._resolved, self.folder, file) as fetched:
            design = self._design(fetched, execution.to_ask)
        with progress_display(progress) as display:
            collect(design, file, execution, display, interrupt)
        return Run(file)

    def _design(self, fetched: Fetched | None = None, to_ask: bool = True) -> Design:
        given = {key: _plain(getattr(self, key)) for key in self.model_fields_set - {"folder"}}
        return Design(prepare(self._resolved, self.folder, fetched, to_ask), self.budget, given, self.folder)

    def __repr__(self) -> str:
        return f"<Study with conditions {', '.join(condition.name for condition in self._resolved)}>"


def _given(layer: Settings) -> dict[str, Any]:
    return {key: getattr(layer, key) for key in layer.model_fields_set}


def _plain(value: Any) -> Any:
    """The study for the record. Personas and instruments are stored whole elsewhere."""
    if isinstance(value, _Layer | Budget):
        value = _given(value)
    if isinstance(value, Mapping):
        return {name: _plain(part) for name, part in value.items() if name != "contact"}
    if isinstance(value, list | tuple):
        return [_plain(part) for part in value[:100]]
    return value if isinstance(value, str | int | float | Path | None) else f"<{type(value).__name__}>"

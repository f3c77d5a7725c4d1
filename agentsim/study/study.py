"""A study: who answers what, through which model, under which conditions."""

import logging
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import TYPE_CHECKING, Any, Literal, Self, Unpack

from pydantic import ConfigDict, Field, PrivateAttr, SkipValidation, StrictInt

from agentsim.backends.presets import BackendLike
from agentsim.engine.background import Interrupt, without_blocking
from agentsim.engine.budget import Budget
from agentsim.engine.collect import collect
from agentsim.engine.continuing import continued
from agentsim.engine.design import Design, Setup
from agentsim.engine.estimate import estimate
from agentsim.engine.execution import Execution
from agentsim.engine.plan import Plan
from agentsim.engine.populations import kept_responses
from agentsim.engine.preparing import prepare
from agentsim.errors import listing
from agentsim.personas.fetched import Fetched
from agentsim.run import Run
from agentsim.study.grid import expanded
from agentsim.study.keys import InstrumentsLike, PersonasLike, StudyKeys
from agentsim.study.resolve import resolve
from agentsim.util import limits
from agentsim.util.files import PathLike
from agentsim.util.progress import progress_display
from agentsim.util.settings import Keys, Settings, read_toml, within
from agentsim.util.text import counted

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

_ENTRIES_RECORDED = 100


class _Layer(Settings):
    """The keys that a study sets, and that each of its conditions may override."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    seed: StrictInt = 1
    # These three are checked once a condition's own keys have been laid over the study's.
    instrument: SkipValidation[InstrumentsLike | None] = None
    repeats: StrictInt = Field(1, ge=1, le=limits.REPEATS)
    personas: SkipValidation[PersonasLike | None] = None
    backend: SkipValidation[BackendLike | None] = None
    asking: Keys | None = None
    discussion: SkipValidation[Keys | Literal[False] | None] = None
    budget: Budget | None = None


class Study(_Layer):
    """Takes the keys of a study file.

    `instrument` may also be an `Instrument`, `personas` a list of `Persona`, a DataFrame or a path, and
    `backend` a function from a list of messages to the reply's text. Relative paths count from `folder`.
    """

    conditions: dict[str, _Layer] = Field(default_factory=dict)
    grid: Keys = Field(default_factory=dict)
    folder: Path = Path()

    _resolved: tuple[Keys, list[Setup]] | None = PrivateAttr(None)

    def __init__(self, /, **keys: Unpack[StudyKeys]) -> None:
        Settings.__init__(self, **keys)
        self._setups()

    @classmethod
    def load(cls, path: PathLike, **defaults: Unpack[StudyKeys]) -> Self:
        """Read a study file. `defaults` stand for keys that it leaves out."""
        path = Path(path).expanduser()
        keys: Any = {**defaults, **read_toml(path), "folder": path.parent}
        with within(path):
            return cls(**keys)

    def plan(self, run: PathLike | None = None) -> Plan:
        """Requests, tokens, cost and a sample prompt, without a call. With `run`, of what is left."""
        path = None if run is None else Path(run).expanduser()
        return estimate(self._design(path, None, to_ask=True), path)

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
        return self._collect(path, Execution(retry_missing, ray, batch, shard), progress, Interrupt())

    async def arun(
        self,
        path: PathLike | None = None,
        *,
        retry_missing: bool = False,
        progress: bool | None = None,
        ray: str | bool | None = None,
        batch: bool = False,
        shard: str | None = None,
    ) -> Run:
        """`run` for async code. It leaves the caller's event loop free."""
        execution = Execution(retry_missing, ray, batch, shard)
        return await without_blocking(lambda interrupt: self._collect(path, execution, progress, interrupt))

    def population(
        self, run: PathLike | None = None, *, retry_missing: bool = False, progress: bool | None = None
    ) -> "pd.DataFrame":
        """Build the personas and write their profiles, asking them nothing.

        What is written or fetched is kept in `run`, where a later `study.run(run)` finds it.
        """
        if run is not None or self.population_is_costly:
            built = self._collect(run, Execution(retry_missing), progress, Interrupt(), to_ask=False)
            return built.personas()
        with TemporaryDirectory() as folder:
            return self.population(Path(folder) / "run.db")

    @property
    def population_is_costly(self) -> bool:
        return any(setup.writer or setup.source.fetches for setup in self._setups())

    def _setups(self) -> list[Setup]:
        """Worked out again if a table was changed in place, so that what runs is what is recorded."""
        record = _for_the_record(self.given())
        if self._resolved is None or self._resolved[0] != record:
            self._resolved = record, self._resolve()
        return self._resolved[1]

    def _resolve(self) -> list[Setup]:
        common = {key: getattr(self, key) for key in _Layer.model_fields}
        conditions = {name: _layer(own).given() for name, own in self.conditions.items()}
        if self.grid:
            with within("grid"):
                conditions = {
                    name: _layer(own).given() for name, own in expanded(self.grid, conditions).items()
                }
        if not conditions:
            return [resolve("default", common, {}, self.folder)]
        setups = []
        for name, own in conditions.items():
            with within(f"condition {name!r}"):
                setups.append(resolve(name, common, own, self.folder))
        return setups

    def _collect(
        self,
        path: PathLike | None,
        execution: Execution,
        progress: bool | None,
        interrupt: Interrupt,
        to_ask: bool = True,
    ) -> Run:
        with _run_file(path) as file:
            with kept_responses(self._setups(), self.folder, file) as fetched:
                design = self._design(file, fetched, to_ask)
            with progress_display(progress) as display:
                collect(design, file, execution, display, interrupt)
        return Run(file)

    def _design(self, run: Path | None, fetched: Fetched | None, to_ask: bool) -> Design:
        arms = prepare(continued(self._setups(), run), self.folder, fetched, to_ask, run)
        backends = [backend for arm in arms for backend in (arm.backend, arm.writer) if backend]
        # Each condition keeps its own extra_body. One that no condition uses was never checked for keys.
        private = {
            "folder",
            "contact",
            "extra_body",
            *(key for backend in backends for key in backend.secret_keys()),
        }
        record = _for_the_record(self.given(), private)
        return Design(arms, self.budget, record, self.folder, to_ask)

    def __repr__(self) -> str:
        names = [setup.condition.name for setup in self._setups()]
        return f"<Study with {counted(len(names), 'condition')}: {listing(names)}>"

    __str__ = __repr__


@contextmanager
def _run_file(path: PathLike | None) -> Iterator[Path]:
    """Without a path, one in a new temporary folder. That is never deleted, since replies cost money."""
    if path is not None:
        yield Path(path).expanduser()
        return
    file = Path(mkdtemp(prefix="agentsim-")) / "run.db"
    try:
        yield file
    except BaseException:
        if any(file.parent.iterdir()):
            log.warning("The run so far is in %s. Give that path to resume it, or it begins anew.", file)
        else:
            file.parent.rmdir()
        raise


def _layer(own: _Layer | Keys) -> _Layer:
    return own if isinstance(own, _Layer) else _Layer(**own)


def _for_the_record(value: Any, private: Collection[str] = ()) -> Any:
    """The study as JSON, without the `private` keys. Personas and instruments are stored whole elsewhere."""
    if isinstance(value, _Layer | Budget):
        value = value.given()
    if isinstance(value, Mapping):
        # As they were given, personas may hold what identifies people.
        lists = [
            key for key in ("personas", "source") if private and isinstance(value.get(key), list | tuple)
        ]
        value = {**value, **dict.fromkeys(lists, "<list>")}
        return {name: _for_the_record(part, private) for name, part in value.items() if name not in private}
    if isinstance(value, list | tuple):
        return [_for_the_record(part, private) for part in value[:_ENTRIES_RECORDED]]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value if isinstance(value, str | int | float | None) else f"<{type(value).__name__}>"

"""A run file, open for reading."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from agentsim.engine.reread import reread
from agentsim.errors import InputError, listing
from agentsim.results.status import Status, status_of
from agentsim.store.reader import open_reader
from agentsim.util.files import PathLike, new_file
from agentsim.util.inputs import check_is_no_input

if TYPE_CHECKING:
    import pandas as pd

    from agentsim.analysis import Result, Snapshot


class Run:
    """Each method reads the file as it is at that moment, also while it is being collected."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser().absolute()
        with open_reader(Path(path).expanduser()) as store:
            self._conditions = store.names()

    def answers(self) -> "pd.DataFrame":
        """A row for each condition, persona, instrument, repeat and item.

        `value` is the option's code, before reverse keying. Where there is
        none, `missing_reason` says why. `attempt` and `sample` say which reply gave it.
        """
        return self._table("answers")

    def scores(self) -> "pd.DataFrame":
        """A row for each condition, persona, instrument, repeat and scale.

        `mean` is blank unless two thirds of the scale's items are answered. `t` and `percentile`
        need norms, and a persona with an age and a sex.
        """
        return self._table("scores")

    def personas(self) -> "pd.DataFrame":
        """A row for each condition and persona, with its profile and attributes."""
        return self._table("personas")

    def probabilities(self) -> "pd.DataFrame":
        """Each option's untempered probability, and the share that fell on valid options."""
        return self._table("probabilities")

    def sheets(self) -> "pd.DataFrame":
        """The items and the order of options that each request showed."""
        return self._table("sheets")

    def turns(self) -> "pd.DataFrame":
        """What each speaker said, in order. Silence has no `text`, and `problem` says why."""
        return self._table("turns")

    def replies(self) -> "pd.DataFrame":
        """Every raw reply, with the model that gave it and the parameters that were sent."""
        return self._table("replies")

    def status(self) -> Status:
        """Progress, missing answers by reason, tokens and cost."""
        with open_reader(self.path) as store:
            return status_of(store)

    def analyze(self, name: str, **options: object) -> "Result":
        """Run one analysis. Each also takes `condition`, `instrument` and `basis`."""
        from agentsim.analysis.registry import find

        return find(name).apply(self.snapshot(), options)

    def snapshot(self) -> "Snapshot":
        """The answers as arrays, as an analysis is given them."""
        from agentsim.analysis import Snapshot

        with open_reader(self.path) as store:
            return Snapshot.of(store, self.path)

    def export(self, path: PathLike, table: str = "answers", wide: bool = False) -> None:
        """Write a table as .csv, .tsv, .xlsx, .parquet, .jsonl, .sav (SPSS) or .dta (Stata).

        Wide answers and scores have a row for each sitting, with the persona's attributes.
        """
        from agentsim.results.export import write_table
        from agentsim.results.export.wide import for_export

        path = Path(path).expanduser()
        check_is_not_made_from(self, path)
        with open_reader(self.path) as store:
            chunks, codebook = for_export(store, table, wide)
            write_table(chunks, path, codebook)

    def methods(self) -> str:
        """How the answers were collected, as Markdown. A report's record adds the analyses."""
        from agentsim.report.methods import FOR_THE_AUTHOR, as_markdown, methods_of

        with open_reader(self.path) as store:
            return as_markdown([*methods_of(store, status_of(store)), FOR_THE_AUTHOR])

    def report(
        self,
        path: PathLike,
        human: PathLike | None = None,
        basis: Literal["draws", "expected"] | None = None,
        **options: Mapping[str, object],
    ) -> None:
        """Write one HTML page of every analysis that applies or, to a .md file, the methods record.

        `human` is a run of people's answers to compare with. `basis` is that of every analysis that
        needs no repeats. Other keywords hold an analysis's options, as in `pci={"keep": 0.2}`.
        """
        from agentsim.report.page import Report

        path = Path(path).expanduser()
        if path.suffix.lower() not in (".html", ".htm", ".md"):
            raise InputError(f"{path} has no known format; end its name with .html, or .md for the methods")
        check_is_not_made_from(self, path)
        with new_file(path) as draft:
            report = Report(self.path, Run(human).path if human else None, basis, options)
            text = report.markdown() if path.suffix.lower() == ".md" else report.html()
            draft.write_text(text, encoding="utf-8", newline="\n")

    def replay(self, path: PathLike) -> "Run":
        """Read the stored replies again, offline, into a new run file."""
        reread(self.path, Path(path).expanduser())
        return Run(path)

    def _table(self, name: str) -> "pd.DataFrame":
        import pandas as pd

        from agentsim.results.frames import chunks_of

        with open_reader(self.path) as store:
            return pd.concat(chunks_of(store, name), ignore_index=True).infer_objects()

    def __fspath__(self) -> str:
        """So a run serves wherever its path does."""
        return str(self.path)

    def __repr__(self) -> str:
        return f"<Run {self.path} with conditions {listing(self._conditions)}>"


def check_is_not_made_from(run: Run, target: Path) -> None:
    """A run keeps its inputs' paths but not their folder, so each likely folder is tried."""
    if not target.exists():
        return
    with open_reader(run.path) as store:
        studies = store.studies()
    above = target.absolute().parents
    beside = [folder / "any" for folder in above]  # from which a path leads up with ..
    check_is_no_input(target, studies, [Path(), run.path.parent, *above, *beside])


def open(path: PathLike) -> Run:
    """Open a run file."""
    return Run(path)


def merge(runs: Iterable[PathLike], path: PathLike, partial: bool = False) -> Run:
    """Join the run files of a study's shards into a new one. With `partial`, some may be absent."""
    from agentsim.engine.merge import merge_runs

    merge_runs([Path(run).expanduser() for run in runs], Path(path).expanduser(), partial)
    return Run(path)

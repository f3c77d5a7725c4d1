"""What an analysis returns, and how it shows itself."""

import json
import re
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import pandas as pd

from agentsim.analysis.finding import Finding, labelled
from agentsim.errors import unknown
from agentsim.util.files import PathLike, new_file
from agentsim.util.text import aligned, cell

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Drawing: TypeAlias = "Figure | Callable[[], Figure]"

_ROWS_SHOWN = 20


class Figures(Mapping[str, "Figure"]):
    """Figures by name, each drawn when it is first wanted."""

    def __init__(self, drawings: Mapping[str, Drawing]) -> None:
        self.drawings: dict[str, Drawing] = dict(
            drawings.drawings if isinstance(drawings, Figures) else drawings
        )

    def __getitem__(self, name: str) -> "Figure":
        from agentsim.analysis.drawing import styled

        drawing = self.drawings[name]
        if callable(drawing):
            with styled():
                drawing = self.drawings[name] = drawing()
        return drawing

    def __iter__(self) -> Iterator[str]:
        return iter(self.drawings)

    def __len__(self) -> int:
        return len(self.drawings)


class Result:
    """Findings, tables and figures. A figure may be given as a function that draws it.

    `findings` are sentences. Those that were given as a `Finding` are also in `verdicts`. `lead` holds the
    sentences that answer `question`, and open a report: by default the verdicts, or else the first.
    """

    def __init__(
        self,
        findings: Sequence[str | Finding] = (),
        tables: Mapping[str, pd.DataFrame] | None = None,
        figures: Mapping[str, Drawing] | None = None,
        lead: Sequence[str] | None = None,
        name: str = "result",
        question: str | None = None,
    ) -> None:
        self.findings = [str(finding) for finding in findings]
        self.verdicts = [finding for finding in findings if isinstance(finding, Finding)]
        self.tables = dict(tables or {})
        self.figures = Figures(figures or {})
        usual = [str(verdict) for verdict in self.verdicts] or self.findings[:1]
        self.lead = usual if lead is None else list(lead)
        self.name, self.question = name, question
        self.basis = "draws"

    def within(self, prefix: str | None, **keys: str) -> Self:
        """The same result, marked as that of one part of a run."""

        def marked(sentences: list[str]) -> list[str]:
            return [labelled(prefix, sentence) for sentence in sentences]

        def keyed(table: pd.DataFrame) -> pd.DataFrame:
            first = [name for name in ("condition", "instrument") if name in keys or name in table]
            return table.assign(**keys)[first + [name for name in table if name not in first]]

        figures = {
            f"{name} ({prefix})" if prefix else name: one for name, one in self.figures.drawings.items()
        }
        tables = {name: keyed(table) for name, table in self.tables.items()}
        result = type(self)(marked(self.findings), tables, figures, marked(self.lead))
        result.verdicts = [verdict.within(prefix, **keys) for verdict in self.verdicts]
        return result

    @classmethod
    def merged(cls, results: Sequence["Result"]) -> Self:
        names = dict.fromkeys(name for result in results for name in result.tables)
        merged = cls(
            [finding for result in results for finding in result.findings],
            {
                name: pd.concat([r.tables[name] for r in results if name in r.tables], ignore_index=True)
                for name in names
            },
            {name: one for result in results for name, one in result.figures.drawings.items()},
            [finding for result in results for finding in result.lead],
        )
        merged.verdicts = [verdict for result in results for verdict in result.verdicts]
        return merged

    def to_json(self) -> str:
        """`{"findings": [...], "verdicts": [...], "tables": {NAME: [rows]}}`, with null for a gap."""
        tables = (
            f"{json.dumps(name)}: {table.to_json(orient='records', double_precision=15, date_format='iso')}"
            for name, table in self.tables.items()
        )
        keys = ("condition", "instrument", "outcome", "answer")
        verdicts = [{key: getattr(verdict, key) for key in keys} for verdict in self.verdicts]
        words = f'"findings": {json.dumps(self.findings)}, "verdicts": {json.dumps(verdicts)}'
        return f'{{{words}, "tables": {{{", ".join(tables)}}}}}'

    def save(self, folder: PathLike, figures: str = "svg", tables: str = "csv") -> list[Path]:
        """Write the findings, each figure (svg, pdf or png) and each table (csv, tex or any export)."""
        from agentsim.analysis.drawing import FORMATS, image
        from agentsim.results.export import write_table

        if figures not in FORMATS:
            raise unknown("figure format", figures, FORMATS)
        paths: list[Path] = []

        def path_for(name: str, suffix: str) -> Path:
            stem = re.sub(r"\W+", "_", f"{self.name} {name}").strip("_")[:120]
            taken = Path(folder) / f"{stem}.{suffix}" in paths
            paths.append(Path(folder) / f"{stem}{f'_{len(paths)}' if taken else ''}.{suffix}")
            return paths[-1]

        for name, table in self.tables.items():
            write_table([table], path_for(name, tables))
        files = {path_for("findings", "txt"): "\n".join([*self._heading, *self.findings, ""]).encode()}
        files |= {path_for(name, figures): image(figure, figures) for name, figure in self.figures.items()}
        for path, content in files.items():
            with new_file(path) as draft:
                draft.write_bytes(content)
        return paths

    @property
    def _heading(self) -> list[str]:
        return [self.question] if self.question else []

    def __str__(self) -> str:
        lines = self._heading + [
            textwrap.fill(finding, 100, initial_indent="- ", subsequent_indent="  ")
            for finding in self.findings
        ]
        for name, table in self.tables.items():
            # A column with one value is said once, to leave room for the others.
            same = [key for key in ("condition", "instrument") if key in table and table[key].nunique() == 1]
            shown = without_blank_columns(table.drop(columns=same)).head(
                _ROWS_SHOWN if len(table) <= _ROWS_SHOWN else _ROWS_SHOWN // 2
            )
            rows = [[cell(value, 40) for value in row] for row in shown.itertuples(index=False)]
            if len(rows) == 1:
                rows = [[str(column), value] for column, value in zip(shown, rows[0], strict=True)]
            else:
                rows.insert(0, list(map(str, shown)))
            lines += ["", f"{name}{_extent(len(shown), len(table))}", aligned(rows)]
        if self.figures:
            lines += ["", textwrap.fill(f"Figures: {', '.join(self.figures)}", 100)]
        return "\n".join(lines)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        from agentsim.analysis.drawing import data_uri

        parts = [f"<h3>{escape(question)}</h3>" for question in self._heading]
        parts += ["<ul>", *(f"<li>{escape(finding)}</li>" for finding in self.findings), "</ul>"]
        parts += [
            f'<img src="{data_uri(figure)}" alt="{escape(name)}">' for name, figure in self.figures.items()
        ]
        for name, table in self.tables.items():
            shown: Any = without_blank_columns(table).head(_ROWS_SHOWN).map(cell)
            parts += [f"<h4>{escape(name)}{_extent(len(shown), len(table))}</h4>", shown.to_html(index=False)]
        return "\n".join(parts)


def without_blank_columns(table: pd.DataFrame) -> pd.DataFrame:
    """For reading. A saved table keeps all of its columns."""
    return table.dropna(axis=1, how="all") if table.notna().any(axis=None) else table


def _extent(shown: int, rows: int) -> str:
    return f" (the first {shown} of {rows:,} rows)" if shown < rows else ""

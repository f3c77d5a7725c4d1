"""The HTML page. It holds all that it shows, and its policy forbids any other script or request."""

import base64
import hashlib
import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from agentsim.analysis import Analysis, NotApplicable, Result, Snapshot, analyses
from agentsim.analysis.drawing import data_uri
from agentsim.analysis.measures.pairing import profile_words
from agentsim.analysis.measures.traits import planted_caveat
from agentsim.analysis.registry import BUILT_IN
from agentsim.analysis.result import without_blank_columns
from agentsim.errors import AgentsimError, InputError, listing, unknown
from agentsim.report.browser import browser_data
from agentsim.report.methods import as_markdown, methods_of
from agentsim.results.status import Status, status_of
from agentsim.store.reader import open_reader
from agentsim.util.settings import within
from agentsim.util.text import cell

log = logging.getLogger(__name__)

# A longer table shows only its start, and says so.
_MOST_ROWS, _ROWS_OF_A_LONG_TABLE = 2_000, 100
_MOST_FIGURES = 12


@dataclass
class _Chapter:
    analysis: Analysis
    lead: list[tuple[str, list[str]]] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    figures: dict[str, str] = field(default_factory=dict)
    figures_left_out: int = 0
    tables: list[dict[str, Any]] = field(default_factory=list)
    need: str | None = None
    failure: str | None = None


def page_of(path: Path, options: Mapping[str, Mapping[str, Any]], basis: str) -> str:
    """`options` holds each analysis's own, by its name."""
    known = analyses()
    for name, own in options.items():
        if name not in known:
            raise unknown("analysis", name, known)
        if not isinstance(own, Mapping):
            raise InputError(f"an option belongs to an analysis, as in {name}.KEY=VALUE")
        with within(name):
            known[name].options(**own)
    with open_reader(path) as store:
        run, status = Snapshot.of(store, path), status_of(store)
        methods, browser = methods_of(store, status), browser_data(run.whole, store)
    run.select(None, None, basis)  # a basis that the run lacks is refused once, and not by each analysis
    names = [name for name in dict.fromkeys([*BUILT_IN, *known]) if name in known]
    chapters = []
    for name in names:
        common = {"basis": basis} if known[name].needs.repeats < 2 else {}
        chapters.append(_chapter(known[name], run, {**common, **options.get(name, {})}))

    folder = Path(__file__).parent
    template, style, script = (
        (folder / name).read_text(encoding="utf-8") for name in ("page.html.j2", "page.css", "page.js")
    )
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return environment.from_string(template).render(
        title=path.name,
        is_imported=status.is_imported,
        status=status,
        answered=sum(tally.answered for tally in status.tallies),
        expected=sum(tally.expected - tally.missing["not_shown"] for tally in status.tallies),
        conditions=_table("conditions", _conditions(run, status)),
        chapters=chapters,
        listing=listing,
        basis=basis,
        planted=planted_caveat(run.parts),
        methods=methods,
        markdown=base64.b64encode(as_markdown(methods).encode()).decode(),
        # No text can end the script element, or open a comment in it, without a "<".
        data=Markup(json.dumps(browser, separators=(",", ":"), ensure_ascii=False).replace("<", "\\u003c")),
        style=Markup(style),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _chapter(analysis: Analysis, run: Snapshot, options: Mapping[str, Any]) -> _Chapter:
    try:
        result = analysis.apply(run, options)
        figures = {name: data_uri(result.figures[name]) for name in list(result.figures)[:_MOST_FIGURES]}
        tables = [_table(name, table, _constant(run)) for name, table in result.tables.items() if len(table)]
    except NotApplicable as error:
        return _Chapter(analysis, need=error.need)
    except Exception as error:  # any plug-in may fail in any way, and the rest are still worth having
        failure = str(error) if isinstance(error, AgentsimError) else f"{type(error).__name__}: {error}"
        log.warning("The analysis %s failed: %s", analysis.name, failure)
        return _Chapter(analysis, failure=failure)
    return _Chapter(
        analysis, _by_verdict(result), result.findings, figures, len(result.figures) - len(figures), tables
    )


def _by_verdict(result: Result) -> list[tuple[str, list[str]]]:
    """The lead's first sentence with each answer, and the other conditions that have that answer."""
    verdicts = {str(verdict): verdict for verdict in result.verdicts if verdict.label}
    groups: dict[str, tuple[str, list[str]]] = {}
    for sentence in result.lead:
        verdict = verdicts.get(sentence)
        if verdict and verdict.answer in groups:
            groups[verdict.answer][1].append(str(verdict.label))
        else:
            groups[verdict.answer if verdict else sentence] = sentence, []
    return list(groups.values())


def _constant(run: Snapshot) -> list[str]:
    """The columns that would say the same on every row of every table."""
    return [
        key
        for key in ("condition", "instrument")
        if len({getattr(part, key).name for part in run.whole}) == 1
    ]


def _table(name: str, table: pd.DataFrame, constant: Sequence[str] = ()) -> dict[str, Any]:
    shown = without_blank_columns(table).head(
        _MOST_ROWS if len(table) <= _MOST_ROWS else _ROWS_OF_A_LONG_TABLE
    )
    shown = shown.drop(columns=list(constant), errors="ignore")
    return {
        "name": name.replace("_", " "),
        "total": len(table),
        "columns": [
            (str(column).replace("_", " "), kind.kind in "iuf") for column, kind in shown.dtypes.items()
        ],
        "rows": [[cell(value, 120) for value in row] for row in shown.itertuples(index=False)],
    }


def _conditions(run: Snapshot, status: Status) -> pd.DataFrame:
    rows = []
    for part, tally in zip(run.whole, status.tallies, strict=True):
        condition = part.condition
        row: dict[str, Any] = {
            "condition": condition.name,
            "instrument": part.instrument.name,
            "personas": tally.personas,
            "repeats": tally.repeats,
        }
        row["profile words"] = round(profile_words(part))
        if simulated := part.simulated:
            row |= {"prompt": simulated.template.name, "model": simulated.model.name}
            row["temperature"] = simulated.model.settings.get("temperature")
            for name in ("method", "items_per_request", "option_order", "item_order"):
                row[name] = getattr(simulated.asking, name)
        rows.append(
            row
            | {
                "missing": tally.missing.total() - tally.missing["not_shown"],
                "asked again": tally.asked_again,
            }
        )
    table = pd.DataFrame(rows)
    # The methods record has these; here they matter only where conditions differ in them.
    details = ("temperature", "method", "items_per_request", "option_order", "item_order", "model")
    return table.drop(
        columns=[name for name in details if name in table and table[name].nunique(dropna=False) == 1]
    )

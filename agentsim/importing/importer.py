"""The one path from a table of answers to a run file."""

import os
from collections.abc import Mapping
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from agentsim.engine.enrolment import versions
from agentsim.importing.answers import answers_of
from agentsim.importing.cells import Answers
from agentsim.importing.keying import check_not_recoded
from agentsim.importing.layout import layout_of
from agentsim.importing.names import ItemNames
from agentsim.importing.options import ImportKeys, ImportOptions
from agentsim.importing.qualtrics import SurveyResponses
from agentsim.importing.respondents import respondents_of
from agentsim.importing.sittings import Respondent, Sittings, sittings_of
from agentsim.importing.sources import open_sheet, own_export
from agentsim.model.answers import Missing
from agentsim.model.condition import Imported
from agentsim.model.instrument import Instrument
from agentsim.model.persona import Persona
from agentsim.model.records import Reading, Shown
from agentsim.run import Run
from agentsim.store.writer import Writer, open_writer
from agentsim.util.files import PathLike, new_file
from agentsim.util.settings import within

if TYPE_CHECKING:
    import pandas as pd


def import_answers(
    table: "PathLike | pd.DataFrame",
    instrument: PathLike | Instrument,
    path: PathLike,
    **options: Unpack[ImportKeys],
) -> Run:
    """Make a new run at `path` from a table with a column for each item, or with `item` and `value`.

    The columns `id`, `repeat`, `condition` and `profile` are those, and the others are attributes.
    The options are described in docs/import-export.md.
    """
    settings = ImportOptions(**options)
    if isinstance(instrument, Instrument):
        whole = instrument
    else:
        whole = Instrument.load(instrument, skip_unsupported=bool(settings.skip_unsupported))
    own = whole.in_columns()
    source = Path(table) if isinstance(table, str | os.PathLike) else table
    file = source if isinstance(source, Path) else None
    with new_file(Path(path), replace=False) as draft, open_writer(draft) as store, within(file or "table"):
        names = ItemNames(own, settings.prefix)
        # A survey's arms are in no one column yet.
        without_arms = own.unchecked(factors={}) if whole.qualtrics else own
        sheet, settings = open_sheet(source, without_arms, names, settings)
        responses = SurveyResponses(sheet, whole)
        responses.adapt(settings)
        layout = layout_of(sheet, own, names, settings)
        sittings = sittings_of(sheet, layout)
        answers = answers_of(sittings.items, own, sheet, settings)
        responses.share_out(answers)
        if settings.recoded is None and sheet.platform != own_export.PLATFORM:
            check_not_recoded(answers, own, len(sittings.rows))
        personas = respondents_of(sheet, layout, sittings.rows, settings, own.assigned_names())
        _store(store, own, file.name if file else "a DataFrame", personas, sittings, answers)
        record = {"imported": file and file.name, **settings.stored()}
        if not isinstance(instrument, Instrument):
            record["instrument"] = Path(instrument).name
        store.add_collection(versions(), record)
        store.commit()
    return Run(path)


def _store(
    store: Writer,
    instrument: Instrument,
    origin: str,
    personas: Mapping[Respondent, Persona],
    sittings: Sittings,
    answers: Mapping[int, Answers],
) -> None:
    repeats = sittings.repeats()
    for name, own in repeats.items():
        store.define(Imported(name, 1, len(own) or 1, (instrument,), origin))
        store.add_members(name, [one for (its, _), one in personas.items() if its == name], "given")
    shown = Shown(tuple(range(len(instrument.items))))
    rows = zip(*(answers.get(place, repeat(Missing.SKIPPED)) for place in shown.items), strict=False)
    store.add_imported(
        Reading(name, personas[name, who].id, instrument.name, 0, repeats[name][sitting], 1, None, shown, row)
        for (name, who, sitting), row in zip(sittings.answered, rows, strict=True)
    )

"""From a file or a DataFrame to a `Sheet`. The headers of survey services are the table reader's job."""

from pathlib import Path
from typing import TYPE_CHECKING

from agentsim.importing.levels import settle_levels
from agentsim.importing.names import ItemNames
from agentsim.importing.options import ImportOptions
from agentsim.importing.sheet import Sheet
from agentsim.importing.sources import johnson, own_export, profiles, redcap
from agentsim.model.instrument import Instrument
from agentsim.util.tables import table_of_frame
from agentsim.util.tables.table import read_coded

if TYPE_CHECKING:
    import pandas as pd


def open_sheet(
    source: "Path | pd.DataFrame", instrument: Instrument, names: ItemNames, options: ImportOptions
) -> tuple[Sheet, ImportOptions]:
    """With the options that the source settles."""
    if not isinstance(source, Path):
        sheet = Sheet.of(table_of_frame(source, decimal=options.decimal))
    elif johnson.is_one(source, instrument):
        sheet, options = Sheet.of(johnson.read(source, instrument)), johnson.settled(options)
    else:
        sheet = Sheet.of(read_coded(source, names, options))
        if source.suffix.lower() in (".csv", ".tsv", ".gz"):
            own_export.remove_formula_guards(sheet)
    if own_export.is_one(sheet):
        own_export.adapt(sheet, instrument)
    elif sheet.platform == "REDCap":
        redcap.adapt(sheet, options)
    sheet.translate(options.codes)
    if sheet.platform != own_export.PLATFORM and (tasks := profiles.tasks_in(sheet, instrument, names)):
        profiles.adapt(sheet, tasks, names, options)
    settle_levels(sheet, instrument, options.marks())
    return sheet, options

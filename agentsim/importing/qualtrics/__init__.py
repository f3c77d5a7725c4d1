"""The responses to a Qualtrics survey, brought into line with the instrument that was made of it."""

from agentsim.importing.cells import Answers
from agentsim.importing.levels import settle_levels
from agentsim.importing.options import ImportOptions
from agentsim.importing.qualtrics.arms import add_arms, recorded_arms
from agentsim.importing.qualtrics.columns import rename_columns
from agentsim.importing.qualtrics.copies import shared_out
from agentsim.importing.qualtrics.values import recode
from agentsim.importing.sheet import Sheet
from agentsim.importing.sources import own_export
from agentsim.model.instrument import Instrument
from agentsim.util.tables import column_name


class SurveyResponses:
    """It does nothing for other instruments, or for a table that has a row for each answer or is our own."""

    def __init__(self, sheet: Sheet, instrument: Instrument) -> None:
        self._sheet, self._instrument = sheet, instrument
        is_long = {"item", "value"} <= sheet.columns.keys() and sheet.platform != "Qualtrics"
        exported = {} if is_long or sheet.platform == own_export.PLATFORM else instrument.qualtrics or {}
        items, factors = exported.get("items", {}), exported.get("factors", {})
        self._exports = [(item, items[item.id]) for item in instrument.items if item.id in items]
        self._factors = {name: levels for name, levels in factors.items() if name in instrument.factors}

    def adapt(self, options: ImportOptions) -> None:
        if self._exports:
            self._align(options)
        if self._instrument.qualtrics:
            settle_levels(self._sheet, self._instrument, options.marks())

    def _align(self, options: ImportOptions) -> None:
        named = [options.id, options.repeat, options.condition, options.profile, *options.drop]
        if not isinstance(options.keep_identifying, bool):
            named += options.keep_identifying
        arms = recorded_arms(self._sheet, self._factors)
        rename_columns(self._sheet, self._exports, {column_name(name) for name in named if name})
        recode(self._sheet, self._exports, options)
        add_arms(self._sheet, self._instrument, self._factors, arms)

    def share_out(self, answers: dict[int, Answers]) -> None:
        shared_out(answers, self._instrument, self._exports, self._sheet)

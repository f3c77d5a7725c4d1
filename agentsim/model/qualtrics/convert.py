"""Writing a survey as an instrument file."""

from pathlib import Path

from agentsim.errors import InputError, listing
from agentsim.model.instrument import Instrument
from agentsim.model.qualtrics import keys_of_survey
from agentsim.model.qualtrics.writing import toml_of
from agentsim.util.files import new_file
from agentsim.util.settings import within
from agentsim.util.text import counted


def convert(survey: Path, output: Path, skip_unsupported: bool = False) -> Instrument:
    """A file at `output` is never replaced, since it may have been edited."""
    if output.suffix.lower() != ".toml":
        raise InputError(f"{output} is no name for an instrument file; let it end in .toml")
    with new_file(output, replace=False) as draft:
        keys = keys_of_survey(survey, skip_unsupported)
        with within(survey):
            instrument = Instrument.of_keys(keys, survey.parent)
        draft.write_text(toml_of(keys, survey.name), encoding="utf-8")
    return instrument


def summary(instrument: Instrument) -> str:
    questions = [item for item in instrument.items if item.is_question]
    lines = [f"{instrument.name} has {counted(len(questions), 'item')}."]
    lines += [f"Factor {name}: {listing(levels, 12)}" for name, levels in instrument.factors.items()]
    for outcome in dict.fromkeys(item.outcome for item in questions if item.outcome):
        lines.append(
            f"Outcome {outcome}: {listing((item.id for item in questions if item.outcome == outcome), 12)}"
        )
    return "\n".join(lines)

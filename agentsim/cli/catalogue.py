"""The built-in names, for `agentsim list` and for help."""

from pathlib import Path

from agentsim.analysis import analyses
from agentsim.analysis.plugin import CommonOptions, option_lines
from agentsim.backends.presets import built_in_presets
from agentsim.model.instrument import Instrument
from agentsim.model.instrument_keys import built_in_instruments
from agentsim.model.templates import built_in_prompts
from agentsim.util.settings import read_toml
from agentsim.util.text import aligned


def catalogue() -> str:
    sections = {
        "Instruments": [(name, Instrument.load(name).title or "") for name in built_in_instruments()],
        "Prompts": [(name, _opening_comment(path)) for name, path in built_in_prompts().items()],
        "Backends": [
            (name, "{model} ({kind})".format(**read_toml(path))) for name, path in built_in_presets().items()
        ],
        "Analyses": [(name, one.summary) for name, one in analyses().items()],
        "Census": [("built in", "Skeletons of the US workforce of 1994, from the UCI Adult data")],
    }
    return "\n\n".join(
        f"{title}\n{aligned([(f'  {name}', about) for name, about in rows])}"
        for title, rows in sections.items()
    )


def analysis_options(words: list[str]) -> str:
    """The options of the analyses that are named among a command's `words`, or else of them all."""
    known = analyses()
    shown = [known[word] for word in words if word in known] or known.values()
    common = ["Options for --set, which every analysis takes:", *option_lines(CommonOptions.model_fields)]
    return "\n\n".join(["\n".join(common), *(one.help() for one in shown)])


def _opening_comment(template: Path) -> str:
    return template.read_text(encoding="utf-8").partition("#}")[0].removeprefix("{#").strip()

"""From a study's layers of settings to whole conditions."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from agentsim.asking.settings import AskingSettings, DiscussionSettings
from agentsim.backends import BackendSettings
from agentsim.backends.presets import as_table, backend_table, settings_of
from agentsim.backends.replay import ReplaySettings
from agentsim.engine.continuing import with_templates_of
from agentsim.engine.design import Setup
from agentsim.errors import InputError
from agentsim.model.condition import Model, Simulated
from agentsim.model.discussion import Discussion
from agentsim.model.instrument import Instrument
from agentsim.model.item_table import read_item_table
from agentsim.model.persona import Persona
from agentsim.model.templates import Template
from agentsim.personas import PERSONA_SOURCES, PersonaSettings
from agentsim.util.settings import Keys, within
from agentsim.util.tables import TableFormat

_EXAMPLES = {
    "instrument": 'instrument = "open-big-five"',
    "personas": '[personas] with source = "census" and n = 100',
    "backend": 'backend = "embedded"',
}


def resolve(name: str, common: Keys, own: Keys, folder: Path) -> Setup:
    """A condition's own keys over the study's. The study's budget is not copied: all share it."""
    for key, example in _EXAMPLES.items():
        if common.get(key) is None and own.get(key) is None:
            raise InputError(f"{key} is not set; add it, as in {example}")
    settings = common | own
    with within("backend"):
        backend = settings_of(_backend(common.get("backend"), own.get("backend"), folder))
    with within("personas"):
        source = _source(common.get("personas"), own.get("personas"))
    asking = _merged(common.get("asking") or {}, own.get("asking") or {})
    instruments = _instruments(settings["instrument"], asking.pop("wording", None), folder)

    model, replayed = backend.record(), None
    if isinstance(backend, ReplaySettings):
        model, replayed = backend.seen_from(folder).replayed(backend, name, of_writer=False)
        asking.setdefault("method", replayed.asking.method)
    writer, writing_model = None, None
    if source.needs_writer:
        with within("personas.writer"):
            writer, writing_model = _writer(source.writer, backend, name, folder)
    with within("asking"):
        how = AskingSettings(**asking).for_model(model, instruments)
    with within("discussion"):
        discussion = _discussion(common.get("discussion"), own.get("discussion"), folder)

    condition = Simulated(
        name=name,
        seed=settings["seed"],
        repeats=settings["repeats"],
        instruments=instruments,
        population=source.record(),
        model=model,
        asking=how,
        template=Template.load(how.prompt, folder).speaking(one.language for one in instruments),
        profile_template=Template.load(source.write or "skeleton", folder, "writing"),
        writer=writing_model,
        discussion=discussion,
    )
    if replayed and isinstance(backend, ReplaySettings):
        condition = with_templates_of(condition, [replayed, *backend.seen_from(folder).conditions()])
        condition = replace(condition, rules=replayed.rules)
    return Setup(condition, source, backend, writer, own.get("budget"))


def _writer(given: Any, backend: BackendSettings, name: str, folder: Path) -> tuple[BackendSettings, Model]:
    """By default the respondent's backend."""
    wanted = backend.for_writing() if given is None else settings_of(backend_table(given, folder))
    writer = wanted
    if isinstance(backend, ReplaySettings) and not isinstance(wanted, ReplaySettings):
        writer = backend  # a replay makes no live call
    if isinstance(writer, ReplaySettings):
        return writer, writer.seen_from(folder).replayed(wanted, name, of_writer=True)[0]
    return writer, writer.record()


def _discussion(common: Any, own: Any, folder: Path) -> Discussion | None:
    """With `discussion = false`, a condition is the control of a study whose others all talk."""
    if own is False or (own is None and common in (None, False)):
        return None
    if not all(isinstance(table, Mapping) for table in (common, own) if table not in (None, False)):
        raise InputError('give a table, as in {topic = "..."}, or false for none')
    base = dict(common or {})
    if own and own.keys() & {"alike", "mixed"}:
        base |= {"alike": None, "mixed": None}
    return DiscussionSettings(**base | dict(own or {})).record(folder)


def _merged(base: Keys, override: Keys, switch: str | None = None) -> Keys:
    """Merge by key, unless `override` has another value for `switch`: then it stands alone."""
    if switch in override and override[switch] != base.get(switch):
        return dict(override)
    merged = base | override
    for key in base.keys() & override.keys():
        if isinstance(base[key], dict) and isinstance(override[key], dict):
            merged[key] = _merged(base[key], override[key])
    return merged


def _backend(common: Any, own: Any, folder: Path) -> Keys:
    override = {} if own is None else as_table(own)
    # A preset or a function is a whole backend.
    if common is None or "profile" in override or "function" in override:
        return backend_table(override, folder)
    return _merged(backend_table(common, folder), override, "kind")


def _source(common: Any, own: Any) -> PersonaSettings:
    base = _personas(common)
    if "path" in base:
        base.setdefault("source", "file")
    keys = _merged(base, _personas(own), "source")
    if "source" not in keys and "path" not in keys:
        raise InputError("the key 'source' is missing; add it")
    source: PersonaSettings = PERSONA_SOURCES[keys.setdefault("source", "file")](**keys)
    return source


def _personas(given: Any) -> Keys:
    if given is None:
        return {}
    if isinstance(given, str | os.PathLike):
        return {"source": "none"} if given == "none" else {"source": "file", "path": given}
    if not isinstance(given, Mapping):
        given = {"source": given}
    source = given.get("source")
    if source is None or isinstance(source, str):
        return dict(given)
    return {**given, "source": "objects", "objects": [source] if isinstance(source, Persona) else source}


def _instruments(given: Any, wording: Any, folder: Path) -> tuple[Instrument, ...]:
    instruments = [
        _instrument(one, folder) for one in (given if isinstance(given, list | tuple) else [given])
    ]
    if not instruments:
        raise InputError(f"instrument is empty; add one, as in {_EXAMPLES['instrument']}")
    if len({instrument.name for instrument in instruments}) < len(instruments):
        raise InputError("two instruments have the same name; rename or drop one")
    if wording:
        with within("asking.wording"):
            instruments = [_reworded(instruments, wording, folder)]
    return tuple(instruments)


def _instrument(given: Any, folder: Path) -> Instrument:
    if isinstance(given, Instrument):
        return given
    if isinstance(given, Mapping):
        with within("instrument"):
            return Instrument.of_keys(given, folder)
    if isinstance(given, str | os.PathLike):
        return Instrument.load(given, folder)
    raise InputError("instrument: give a name, a path or an Instrument; see Instrument.from_table")


def _reworded(instruments: list[Instrument], wording: Any, folder: Path) -> Instrument:
    """`wording` maps item ids to texts, or is the path of a table with `id` and `text`."""
    if len(instruments) > 1:
        raise InputError("it would be unclear which instrument is meant; give this condition just one")
    if not isinstance(wording, Mapping):
        rows = read_item_table(folder / str(wording), TableFormat())
        wording = {row.get("id", f"i{number}"): row["text"] for number, row in enumerate(rows, 1)}
    return instruments[0].reworded(wording)

"""From a study's layers of settings to whole conditions."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from agentsim.backends import BackendSettings, backend_table
from agentsim.errors import InputError, listing
from agentsim.model.condition import Asking, Condition
from agentsim.model.instrument import Instrument
from agentsim.model.item_table import read_item_table
from agentsim.model.persona import Persona
from agentsim.model.templates import Prompt
from agentsim.personas import PersonaSettings
from agentsim.results.responses import conditions_of
from agentsim.store.reader import open_reader
from agentsim.util.settings import Keys, within
from agentsim.util.tables import TableFormat

_EXAMPLES = {
    "instrument": 'instrument = "open-big-five"',
    "personas": '[personas] with source = "census" and n = 100',
    "backend": 'backend = "embedded"',
}


def resolve(name: str, common: Keys, own: Keys, folder: Path) -> Condition:
    """A condition's own keys over the study's. The study's budget is not copied: all share it."""
    for key, example in _EXAMPLES.items():
        if common.get(key) is None and own.get(key) is None:
            raise InputError(f"{key} is not set; add it, as in {example}")
    settings = common | own
    with within("backend"):
        backend = BackendSettings(**_backend(common.get("backend"), own.get("backend"), folder))
    base = _personas(common.get("personas"))
    if "path" in base:
        base.setdefault("source", "file")
    with within("personas"):
        personas = PersonaSettings(**_merged(base, _personas(own.get("personas")), "source"))
    writer, writing_prompt = None, None
    if personas.write and personas.needs_writer:
        with within("personas.writer"):
            writer = _writer(personas.writer, backend, name, folder)
        writing_prompt = Prompt.load(personas.write, folder, "writing")
    asking = _merged(common.get("asking") or {}, own.get("asking") or {})
    wording = asking.pop("wording", None)
    if backend.kind == "replay":
        backend, old = _replayed(backend, "backend", name, folder)
        backend = backend.model_copy(update={"replays": old.backend.replays or old.backend.kind})
        asking.setdefault("method", old.asking.method)
    with within("asking"):
        asking_settings = _asking(asking, backend)
    given = settings["instrument"]
    instruments = [
        _instrument(one, folder) for one in (given if isinstance(given, list | tuple) else [given])
    ]
    if wording:
        with within("asking.wording"):
            instruments = [_reworded(instruments, wording, folder)]
    return Condition(
        name=name,
        seed=settings["seed"],
        repeats=settings["repeats"],
        instruments=instruments,
        personas=personas,
        backend=backend,
        asking=asking_settings,
        prompt=Prompt.load(asking_settings.prompt, folder),
        writer=writer,
        writing_prompt=writing_prompt,
        budget=own.get("budget"),
    )


def _writer(given: Any, backend: BackendSettings, name: str, folder: Path) -> BackendSettings:
    """By default the respondent's backend, less a token limit that was meant for its answers."""
    writer = backend.model_copy(update={"max_tokens": None})
    if given is not None:
        writer = BackendSettings(**_backend(given, None, folder))
        if backend.kind == "replay" and writer.kind != "replay":  # a replay makes no live call
            writer = BackendSettings(kind="replay", path=backend.path, **writer.identity())
    return _replayed(writer, "writer", name, folder)[0] if writer.kind == "replay" else writer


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
    for given in (common, own):
        if not isinstance(given, str | Path | Mapping | None):
            raise InputError("give a profile's name or a table of settings")
    if own is not None and (not isinstance(own, Mapping) or "profile" in own):
        return backend_table(own, folder)
    return _merged({"kind": "litellm"} | backend_table(common or {}, folder), dict(own or {}), "kind")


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


def _instrument(given: Any, folder: Path) -> Instrument:
    if isinstance(given, Instrument):
        return given
    if isinstance(given, Mapping):
        with within("instrument"):
            return Instrument(**given)
    if isinstance(given, str | Path):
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


def _asking(given: Keys, backend: BackendSettings) -> Asking:
    asking = Asking(**{"method": "probabilities" if backend.kind == "local" else "choice"} | given)
    if asking.method != "choice" and asking.memory:
        raise InputError('memory needs one answer to follow another; set method = "choice"')
    if asking.method == "stated" and asking.reason:
        raise InputError("stated probabilities come with no reason; remove reason")
    if asking.method != "probabilities":
        return asking
    unused = {
        "items_per_request": given.get("items_per_request", 1) != 1,
        "item_order": asking.item_order != "fixed",
        "reason": asking.reason,
        "backend.top_p": backend.top_p is not None,
        "backend.max_tokens": backend.max_tokens is not None and backend.kind == "local",
    }
    if names := [name for name, is_set in unused.items() if is_set]:
        raise InputError(
            f"probabilities are read one item at a time, so {listing(names)} would do nothing; "
            'remove that, or set method = "choice"'
        )
    return asking.model_copy(update={"items_per_request": 1})


def _replayed(
    backend: BackendSettings, role: str, name: str, folder: Path
) -> tuple[BackendSettings, Condition]:
    """A replay backend with the model and sampling that had `role` in the old run, and where."""
    assert backend.path
    with open_reader(folder / backend.path.expanduser()) as old:
        stored = conditions_of(old)
    offered = [(getattr(c, role).identity(), c) for c in stored if getattr(c, role)]
    wanted = backend.identity().items()
    fitting = [pair for pair in offered if all(pair[0].get(key) == value for key, value in wanted)]
    fitting = [pair for pair in fitting if pair[1].name == name] or fitting
    if len({repr(identity) for identity, _ in fitting}) != 1:
        choices = listing(dict.fromkeys(str(identity) for identity, _ in offered)) or "none"
        raise InputError(f"as its {role}, {backend.path} has {choices}; set the keys of one of them")
    return backend.model_copy(update=fitting[0][0]), fitting[0][1]

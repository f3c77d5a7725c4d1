"""A condition as the JSON that a run keeps, and back.

Nothing is validated on the way back, since what an earlier release accepted must go on opening. Keys that
this release does not know are passed over, and those that a file lacks take their defaults. So a new option
is no new format.
"""

from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any, TypeVar, cast

from agentsim.model.blocks import Block
from agentsim.model.condition import Asking, Condition, Imported, Interlocutor, Model, Population, Simulated
from agentsim.model.discussion import Discussion
from agentsim.model.instrument import Instrument, Norm, Scale
from agentsim.model.item import Item
from agentsim.model.kinds import ITEM_KINDS
from agentsim.model.templates import Template
from agentsim.model.wording import Wording
from agentsim.util.downloads import Download
from agentsim.util.settings import Settings

Record = TypeVar("Record", Asking, Discussion, Model, Population, Template)
Part = TypeVar("Part", bound=Settings)


def definition_of(condition: Condition) -> dict[str, Any]:
    definition: dict[str, Any] = {
        "seed": condition.seed,
        "repeats": condition.repeats,
        "instruments": [instrument.stored() for instrument in condition.instruments],
    }
    if isinstance(condition, Imported):
        return definition | {"imported_from": condition.origin}
    assert isinstance(condition, Simulated)
    if discussion := condition.discussion:
        templates = {"template": _template(discussion.template), "recap": _template(discussion.recap)}
        definition["discussion"] = asdict(discussion) | templates
    return definition | {
        "population": asdict(condition.population),
        "model": asdict(condition.model),
        "writer": condition.writer and asdict(condition.writer),
        "asking": asdict(condition.asking),
        "template": _template(condition.template),
        "profile_template": _template(condition.profile_template),
        "rules": condition.rules,
        "example_prompts": condition.example_prompts,
    }


def condition_of(name: str, definition: Mapping[str, Any]) -> Condition:
    instruments = tuple(map(_instrument, definition["instruments"]))
    common = name, definition["seed"], definition["repeats"], instruments
    if "imported_from" in definition:
        return Imported(*common, definition["imported_from"])
    return Simulated(
        *common,
        population=_record(Population, definition["population"]),
        model=_record(Model, definition["model"]),
        writer=definition["writer"] and _record(Model, definition["writer"]),
        asking=_record(Asking, definition["asking"]),
        template=_record(Template, definition["template"]),
        profile_template=_record(Template, definition["profile_template"]),
        rules=definition["rules"],
        example_prompts=definition["example_prompts"],
        discussion=_discussion(definition["discussion"]) if "discussion" in definition else None,
    )


def definition_of_agent(agent: Interlocutor) -> dict[str, Any]:
    return asdict(agent) | {"template": _template(agent.template)}


def agent_of(keys: Mapping[str, Any]) -> Interlocutor:
    model, template = _record(Model, keys["model"]), _record(Template, keys["template"])
    return Interlocutor(keys["persona"], keys["profile"], keys["seed"], model, template)


def _discussion(keys: Mapping[str, Any]) -> Discussion:
    templates = {name: _record(Template, keys[name]) for name in ("template", "recap")}
    return _record(Discussion, {**keys, **templates})


def _template(template: Template) -> dict[str, Any]:
    return {key: getattr(template, key) for key in ("name", "source", "includes", "phrases")}


def _record(kind: type[Record], keys: Mapping[str, Any]) -> Record:
    return kind(**{field.name: keys[field.name] for field in fields(kind) if field.name in keys})


def _instrument(keys: Mapping[str, Any]) -> Instrument:
    parts: dict[str, Any] = {
        "items": list(map(_item, keys["items"])),
        "scales": [_part(Scale, scale) for scale in keys["scales"]],
        "norms": [_part(Norm, norm) for norm in keys["norms"]],
        "blocks": {name: _part(Block, block) for name, block in keys.get("blocks", {}).items()},
    }
    if wording := keys.get("wording"):
        downloads = {name: _part(Download, own) for name, own in wording.items() if isinstance(own, dict)}
        parts["wording"] = _part(Wording, wording | downloads)
    return _part(Instrument, {**keys, **parts})


def _item(keys: Mapping[str, Any]) -> Item:
    whole = {"whole": _item(keys["whole"])} if "whole" in keys else {}
    return cast(Item, _part(ITEM_KINDS[keys["kind"]], {**keys, **whole}))


def _part(kind: type[Part], keys: Mapping[str, Any]) -> Part:
    known = {key: _frozen(keys[key]) for key in kind.model_fields if key in keys}
    return cast(Part, kind.model_construct(**known))


def _frozen(value: Any) -> Any:
    """JSON has lists where an instrument has tuples."""
    if isinstance(value, list):
        return tuple(map(_frozen, value))
    if isinstance(value, dict):
        return {key: _frozen(part) for key, part in value.items()}
    return value

"""Census skeletons: people drawn by weight, with attributes and no profile."""

from pathlib import Path
from typing import Any, NamedTuple

from agentsim.errors import InputError
from agentsim.personas.frequencies import Frequencies
from agentsim.personas.persona import Persona
from agentsim.personas.rows import attributes_of
from agentsim.personas.settings import PersonaSettings
from agentsim.seeds import digest, uniforms

BUILT_IN = Path(__file__).parent / "us_workforce_1994"


class Stratum(NamedTuple):
    """`tag` begins each id. It differs between populations, so that strangers are never paired."""

    n: int
    where: dict[str, Any]
    tag: str


def strata_of(settings: PersonaSettings, seed: int, population: object) -> list[Stratum]:
    common = settings.where or {}
    for name in {name for quota in settings.quotas or [] for name in quota.where} & common.keys():
        raise InputError(f"{name} is set both in where and in a quota; keep one")
    sizes = [(quota.n, common | quota.where) for quota in settings.quotas or []]
    strata = [
        Stratum(n, where, "c" + digest(seed, population, where).hex()[:5])
        for n, where in sizes or [(settings.n or 0, common)]
    ]
    if len({stratum.tag for stratum in strata}) < len(strata):
        raise InputError("two quotas have the same where; merge them")
    return strata


def census(settings: PersonaSettings, seed: int) -> list[Persona]:
    tables = Frequencies(sorted(BUILT_IN.glob("*.csv")), settings, {})
    personas = []
    for stratum in strata_of(settings, seed, None):
        numbers = uniforms(stratum.n * len(tables), "census", seed, stratum.tag)
        cells = tables.draw(stratum.where, numbers.reshape(stratum.n, -1))
        for number, attributes in enumerate(attributes_of(cells, "."), 1):
            personas.append(Persona(f"{stratum.tag}-{number}", None, attributes))
    return personas

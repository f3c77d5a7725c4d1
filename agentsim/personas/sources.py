"""The sources of personas, each by its settings class."""

from agentsim.util.registry import Registry

PERSONA_SOURCES = Registry(
    "source of personas",
    {
        "file": "agentsim.personas.given:FileSettings",
        "objects": "agentsim.personas.given:ObjectSettings",
        "census": "agentsim.personas.census:CensusSettings",
        "nemotron": "agentsim.personas.nemotron:NemotronSettings",
        "wikidata": "agentsim.personas.wikidata:WikidataSettings",
        "run": "agentsim.personas.twins:TwinSettings",
        "none": "agentsim.personas.nobody:NobodySettings",
    },
)

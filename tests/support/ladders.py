"""Studies whose profiles a model writes."""

import re

from helpers import instrument

from agentsim import Study

RUNGS = {
    "skeleton": {"personas": {"write": "skeleton"}},
    "minimal": {"personas": {"write": "minimal"}},
    "standard": {"personas": {"write": "enriched"}},
    "antialign": {"personas": {"write": "enriched"}, "asking": {"prompt": "antialign"}},
    "narrative": {"personas": {"write": "narrative"}, "asking": {"prompt": "character"}},
}


def novelist(seen):
    """Writes as many words as it is asked for, each profile unlike the others."""
    if wanted := re.search(r"(?:about|at least) (\d+) words", seen.prompt):
        return f"Story {seen.body.get('seed')}. " + "word " * int(wanted[1])
    return None


def ladder(server, conditions=None, **personas):
    settings = {"source": "census", "n": 3, "words": 100} | personas
    return Study(
        instrument=instrument(), backend=server.backend(), personas=settings, conditions=conditions or {}
    )

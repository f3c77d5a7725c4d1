"""Options that several built-in analyses take, each with the words that `--help` shows."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from agentsim.analysis.embedding import Embedder
from agentsim.util.settings import Names

_HOW_MANY = Field(ge=19, le=100_000)

Level = Annotated[str | None, Field(description="The level of scales, such as facet; by default the first.")]
FactorLevel = Annotated[str | None, Field(description="The scales that are factors; by default the finest.")]
CommonFactor = Annotated[
    bool | None, Field(description="Add a factor for response style; by default, if scores are centred.")
]
Groups = Annotated[
    Names | None, Field(description="The attributes that make subgroups, separated by commas.")
]
Human = Annotated[Path | None, Field(description="A run of people's answers to some or all of the items.")]
HumanBaseline = Annotated[
    str | Path | None, Field(description="people, paper, bhps, gsoep, or a run of people's answers.")
]
Neighbours = Annotated[
    int | None, Field(ge=1, description="Neighbours of a persona; by default half of them.")
]
ProfileEmbedder = Annotated[Embedder, Field(description="minilm, a LiteLLM model, or a file of vectors.")]
Permutations = Annotated[int, _HOW_MANY, Field(description="Shuffles for the test against chance.")]
Resamples = Annotated[int, _HOW_MANY, Field(description="Resamples of the personas, for intervals.")]
Subsets = Annotated[int, _HOW_MANY, Field(description="Random cohorts to compare with.")]
Weight = Annotated[str | None, Field(description="The attribute that holds each respondent's survey weight.")]
Shown = Annotated[
    Names | None,
    Field(description="Items or scales whose answers the profiles show, for twins that were made elsewhere."),
]

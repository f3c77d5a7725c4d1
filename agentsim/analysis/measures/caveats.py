"""What any analysis's finding must add, to be read rightly on its own."""

from dataclasses import replace

import numpy as np

from agentsim.analysis.finding import Finding
from agentsim.analysis.measures.quality.spread import MOSTLY_NOISE, Sample
from agentsim.analysis.measures.traits import has_planted_traits
from agentsim.results.responses import Responses


def qualified(finding: Finding, part: Responses | None) -> Finding:
    if part and part.is_expected and not finding.counts_noise:
        finding = _beside_persona_share(finding, part)
    if part and has_planted_traits(part) and finding.outcome == "pass":
        finding = finding.adding("The traits were planted, so this is no finding about people.")
    return finding


def _beside_persona_share(finding: Finding, part: Responses) -> Finding:
    """Expected values hide how slight the personas' differences are, so alone they earn no pass."""
    ratings = part.sittings.ratings()
    share = Sample.of(ratings).persona_share if ratings else np.nan
    if np.isnan(share):
        return finding.adding("That is of expected values, which leave out the noise of single answers.")
    if finding.outcome == "pass" and share < MOSTLY_NOISE:
        answer = f"{finding.answer}, but single answers are mostly noise"
        finding = replace(finding, outcome="unclear", answer=answer)
    return finding.adding(
        f"That is of expected values. In single sittings, {share:.0%} of the variance of scores comes from "
        "the persona."
    )

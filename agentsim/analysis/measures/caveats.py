"""What any analysis's finding must add, to be read rightly on its own."""

from dataclasses import replace

import numpy as np

from agentsim.analysis.finding import Finding
from agentsim.analysis.measures.arms import within_arms
from agentsim.analysis.measures.quality.spread import MOSTLY_NOISE, Sample
from agentsim.analysis.measures.traits import has_planted_traits
from agentsim.analysis.snapshot import AfterTalk
from agentsim.results.responses import Responses


def with_planted_traits(finding: Finding, part: Responses) -> Finding:
    if finding.outcome == "pass" and has_planted_traits(part):
        return finding.adding("The traits were planted, so this is no finding about people.")
    return finding


def after_a_talk(finding: Finding, part: Responses) -> Finding:
    """For a finding whose test takes the personas to be independent."""
    if not isinstance(part, AfterTalk):
        return finding
    if finding.outcome != "unclear":
        answer = f"{finding.answer}, but that takes the personas to be independent"
        finding = replace(finding, outcome="unclear", answer=answer)
    return finding.adding(
        "They talked in groups, so the intervals here may be too narrow and the p-values too small. "
        "Rely on a condition without the discussion."
    )


def beside_persona_share(finding: Finding, part: Responses) -> Finding:
    """Expected values hide how slight the personas' differences are, so alone they earn no pass."""
    if not part.is_expected:
        return finding
    ratings = part.sittings.ratings()
    share = Sample.of(within_arms(ratings)).persona_share if ratings else np.nan
    if np.isnan(share):
        return finding.adding("That is of expected values, which leave out the noise of single answers.")
    if finding.outcome == "pass" and share < MOSTLY_NOISE:
        answer = f"{finding.answer}, but single answers are mostly noise"
        finding = replace(finding, outcome="unclear", answer=answer)
    return finding.adding(
        f"That is of expected values. In single sittings, {share:.0%} of the variance of scores comes from "
        "the persona."
    )

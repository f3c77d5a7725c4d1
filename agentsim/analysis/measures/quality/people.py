"""People's figures on the same constructs, to set an instrument's scores beside."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from agentsim.analysis.measures.arms import within_arms
from agentsim.analysis.measures.comparison.baselines import IPIP_ITEMS, built_in_baselines
from agentsim.analysis.measures.quality.spread import Sample
from agentsim.analysis.measures.traits import big_five_names
from agentsim.analysis.snapshot import NotApplicable
from agentsim.results.responses import Responses
from agentsim.stats.inference import Floats
from agentsim.util.settings import read_toml

FEWEST_PEOPLE = 20


@dataclass(frozen=True)
class People:
    """`means` and `sds` are in the instrument's own codes, one for each of `scales`.

    `item_r` is the mean correlation of a scale's items, and `scale_r` the mean size of those between scales.
    """

    title: str
    scales: list[str]
    means: Floats
    sds: Floats
    item_r: float
    scale_r: float
    size: int
    has_same_items: bool


def people_in(people: Responses, human: str | Path) -> People:
    """Those of the run `human`, whose answers are `people`."""
    sample = Sample.of(within_arms(people))
    if len(sample) < FEWEST_PEOPLE:
        raise NotApplicable(f"{FEWEST_PEOPLE} or more people in {Path(human).name}, not {len(sample)}")
    return People(
        f"the {len(sample):,} people in {Path(human).name}",
        sample.scales,
        sample.lowest + sample.width * sample.means,
        sample.width * sample.sds,
        sample.item_r,
        sample.scale_r,
        len(sample),
        has_same_items=True,
    )


def people_for(part: Responses) -> People | None:
    """For the Big Five, figures from the IPIP-NEO-120, carried over to this instrument's range and length."""
    names = big_five_names(part)
    if names is None:
        return None
    sample, data = Sample.of(part), read_toml(built_in_baselines()["people"])
    domains = [names[scale] for scale in sample.scales]
    by_age, sds_by_age = (np.array([data[key][name] for name in domains]) for key in ("means", "sds"))
    sums = np.average(by_age, axis=1, weights=data["sizes"])
    variances = np.average(sds_by_age**2 + (by_age - sums[:, None]) ** 2, axis=1, weights=data["sizes"])

    # A mean of fewer items varies more, by the formula of Spearman and Brown.
    r, items = data["item_r"], np.array(list(map(len, sample.members)))
    lengthened = (r + (1 - r) / items) / (r + (1 - r) / IPIP_ITEMS)
    steps = 4  # from 1 to 5
    return People(
        f"{data['title']} on the IPIP-NEO-120",
        sample.scales,
        sample.lowest + sample.width * (sums / IPIP_ITEMS - 1) / steps,
        sample.width * np.sqrt(variances * lengthened) / IPIP_ITEMS / steps,
        r,
        data["scale_r"],
        sum(data["sizes"]),
        has_same_items=False,
    )

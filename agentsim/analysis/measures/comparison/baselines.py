"""Human trait-by-age baselines, each with the unit and the summary in which it can be compared."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from agentsim.analysis.measures.comparison.common_items import beside_people, with_only
from agentsim.analysis.measures.traits import traits
from agentsim.analysis.snapshot import NotApplicable
from agentsim.model.instrument import Instrument
from agentsim.model.scoring import normed
from agentsim.results.responses import Responses
from agentsim.stats.curves import PAPER_AGES, cubic
from agentsim.stats.dispersion import sitting_sds
from agentsim.stats.inference import Floats, bootstrap, mean, ratio
from agentsim.util.files import built_in, data_folder, locate
from agentsim.util.settings import read_toml

# The SD of Johnson's percentile among people whose T-scores are normal.
_PERCENTILE_SD = 28.5
IPIP_ITEMS = 24  # of a domain
_SMALLEST_BAND = 3
_AGES_FOR_A_CUBIC = 6
_RESAMPLES = 60


@dataclass(frozen=True)
class Baseline:
    """`curve` gives people's means at any ages. With `bands`, band means are compared, else cubics.

    `average` is the average person's raw scores, and `size` the sample's, where its noise matters.
    `items` are those on which the people were scored, where personas may have more.
    """

    title: str
    unit: str
    traits: list[str]
    curve: Callable[[Floats], Floats]
    sd: Floats
    ages: tuple[float, float]
    bands: list[tuple[float, float]] | None = None
    average: Floats | None = None
    caveat: str = ""
    size: float = np.inf
    resampled: Callable[[Floats], Floats] | None = None
    items: list[str] | None = None

    def comparable(self, part: Responses) -> Responses:
        return with_only(part, self.items) if self.items else part

    def errors(self, ages: Floats) -> Floats:
        """Draws (draws, ages, traits) of the sampling error of `curve`. A published one counts as exact."""
        if self.resampled is None:
            return np.zeros((1, len(ages), len(self.traits)))
        return self.resampled(ages) - self.curve(ages)

    def in_unit(self, part: Responses, raw: Floats, sittings: Floats | None = None) -> Floats:
        """Raw mean scores (personas, any, traits) in the baseline's unit.

        A shape is in SDs of `sittings`, where those are not the scores themselves.
        """
        if self.unit == "percentile":
            return normed(part.instrument, self.traits, raw, [(p.sex, p.age) for p in part.personas])[1]
        if self.unit == "shape":
            spread = sitting_sds(raw if sittings is None else sittings)
            per_sd = np.where(spread > 1e-9, ratio(1, spread), 0)
            return np.asarray(50 + 10 * (raw - mean(raw, axis=(0, 1))) * per_sd)
        return raw

    def points(self, ages: Floats) -> list[float]:
        """Where personas of these ages can be compared: the middles of bands, or the paper's ages."""
        if self.bands:
            inside = [(ages >= low) & (ages < high + 1) for low, high in self.bands]
            return [
                _middle(band)
                for band, own in zip(self.bands, inside, strict=True)
                if own.sum() >= _SMALLEST_BAND
            ]
        if len(np.unique(ages)) < _AGES_FOR_A_CUBIC:
            return []
        return [
            age for age in PAPER_AGES if max(ages.min(), self.ages[0]) <= age <= min(ages.max(), self.ages[1])
        ]

    def summary(self, ages: Floats, scores: Floats, at: ArrayLike) -> Floats:
        """The curves of `scores` (personas, columns), at some of the points."""
        if not self.bands:
            return cubic(ages, scores, at)
        bands = np.array([band for band in self.bands if _middle(band) in np.asarray(at)])
        inside = (ages >= bands[:, :1]) & (ages < bands[:, 1:] + 1)
        return np.asarray(ratio(inside @ scores, inside.sum(axis=1, keepdims=True)))

    def level(self, curves: Floats) -> Floats:
        """Curves (..., points, traits) as they are compared: shapes lose their height."""
        return curves - mean(curves, axis=-2)[..., None, :] + 50 if self.unit == "shape" else curves

    def point_name(self, point: float) -> str:
        low, high = next((band for band in self.bands or [] if _middle(band) == point), (point, point))
        if low == high:
            return f"{low:g}"
        return f"{low:g}+" if high > 100 else f"{low:g}-{high:g}"


def _middle(band: tuple[float, float]) -> float:
    return (band[0] + min(band[1], band[0] + 10)) / 2


def built_in_baselines() -> dict[str, Path]:
    return built_in(data_folder("instruments") / "baselines", ".toml")


def baseline_for(name: str | Path | None, part: Responses, level: str | None) -> Baseline:
    """By default, the one that is closest to the instrument."""
    is_ipip = part.instrument.structure() == Instrument.load("ipip-neo-120").structure()
    path = locate("baseline", str(name or ("people" if is_ipip else "bhps")), built_in_baselines(), Path())
    if path not in built_in_baselines().values():
        return _of_run(path, part, level)
    data = read_toml(path)
    names, means = list(data["means"]), np.array(list(data["means"].values())).T
    if not set(names) <= part.instrument.key().keys():
        raise NotApplicable("the Big Five domains, or a human run as its baseline")
    if data["unit"] != "shape" and not is_ipip:
        raise NotApplicable(
            f"the IPIP-NEO-120 for the baseline {path.stem}, whose units no other instrument shares"
        )
    people = read_toml(built_in_baselines()["people"])
    average = (
        np.average([people["means"][trait] for trait in names], axis=1, weights=people["sizes"]) / IPIP_ITEMS
    )
    about = {
        "title": data["title"],
        "traits": names,
        "caveat": data["caveat"],
        "average": average if is_ipip else None,
    }
    if "ages" in data:
        ages = np.array(data["ages"], dtype=float)
        sd = np.full(len(names), _PERCENTILE_SD)
        return Baseline(
            unit="percentile",
            curve=lambda at: cubic(ages, means, at),
            sd=sd,
            ages=(ages[0], ages[-1]),
            **about,
        )
    bands = [(low, high) for low, high in data["bands"]]
    unit, sd = "shape", np.full(len(names), 10.0)
    if data["unit"] == "sum":
        unit, means = "raw", means / IPIP_ITEMS
        sd = np.sqrt(np.mean(np.square(list(data["sds"].values())), axis=1)) / IPIP_ITEMS
    starts = [low for low, _ in bands]
    return Baseline(
        unit=unit,
        curve=lambda at: means[np.searchsorted(starts, at, side="right") - 1],
        sd=sd,
        ages=(starts[0], bands[-1][1] + 0.999),
        bands=bands,
        **about,
    )


def _of_run(path: Path, part: Responses, level: str | None) -> Baseline:
    both = beside_people(path, part)
    people = both.people
    if not people.instrument.key():
        raise NotApplicable(f"a scale of which the people in {path} answered some items")
    names, scores = traits(people, level)
    ages, single = np.array([persona.age for persona in people.personas], dtype=float), scores[:, 0]
    known = ~np.isnan(single).any(axis=1) & (ages >= 0) & (ages <= 110)
    ages, single = ages[known], single[known]
    if len(np.unique(ages)) < _AGES_FOR_A_CUBIC:
        raise NotApplicable(f"people of {_AGES_FOR_A_CUBIC} or more different ages in {path}")
    # A few stragglers at either end could not hold a cubic in place.
    edge = min(_SMALLEST_BAND, len(ages) // 10)
    return Baseline(
        title=f"the {len(ages):,} people in {path.name}",
        unit="raw",
        traits=names,
        curve=lambda at: cubic(ages, single, at),
        sd=(single - cubic(ages, single, ages)).std(axis=0),
        ages=(np.sort(ages)[edge], np.sort(ages)[-1 - edge]),
        average=single.mean(axis=0),
        caveat=" ".join(both.remarks),
        size=len(ages),
        items=[item.id for item in people.instrument.items],
        resampled=lambda at: bootstrap(
            lambda rows: cubic(ages[rows], single[rows], at), len(ages), _RESAMPLES, 0
        ),
    )

"""`identifiability`'s plots of pairs of personas."""

import numpy as np
import pytest
from simulate import answers_from, factor_instrument, run_of, table_of
from sklearn.metrics import adjusted_rand_score

from agentsim import Instrument

# Fine steps, so that no two sittings lie on one spot.
OWN = Instrument(name="fine", labels=[f"level {n}x" for n in range(41)], items=factor_instrument().items)
TRAITS = 5 * np.array([[0, 0, 0], [0.1, 0, 0], [-1.2, 1, 0], [1.2, -1, 1]])


def condition(name, words, repeats=12, **attributes):
    values = answers_from(TRAITS, OWN, np.random.default_rng(words), repeats, noise=3)
    return table_of(values, name, profile=["word " * words] * 4, **attributes)


def marks(axes):
    return [(line.get_label(), [tuple(point) for point in line.get_xydata()]) for line in axes.lines]


def test_the_closest_pair_is_drawn_with_its_clusters_and_its_scores(db):
    strangers = condition("strangers", 90, id=list("abcd"))
    run = run_of(db, OWN, condition("long", 30), condition("short", 3), strangers)
    result = run.analyze("identifiability")
    closest = result.tables["pairs"].query("condition == 'short'").sort_values("score_distance").iloc[0]
    panels = result.figures["pair clusters"].axes
    assert [axes.get_title().split(":")[0] for axes in panels] == [
        f"{pair} pair, {name}" for pair in ("Closest", "Median") for name in ("short", "long")
    ]
    # The rings, read off the figure, give back the index of the table.
    drawn = marks(panels[0])
    ringed = [point for label, points in drawn if label == "in the other's cluster" for point in points]
    sittings = [
        (label == "p0", point) for label, points in drawn if label in ("p0", "p1") for point in points
    ]
    clusters = [is_first != (point in ringed) for is_first, point in sittings]
    assert len(sittings) == 24 and 0 < len(ringed) <= 12
    assert adjusted_rand_score([is_first for is_first, _ in sittings], clusters) == pytest.approx(closest.ari)

    means = run.scores().groupby(["condition", "persona", "scale"])["mean"].mean()
    figure = result.figures["pair densities"]
    key = {line.get_label(): line for line in figure.legends[0].get_lines()}
    personas = {line.get_color(): label for label, line in key.items()}
    conditions = {key[f"in {name}"].get_linestyle(): name for name in ("short", "long")}
    for axes in figure.axes:
        curves = [line for line in axes.lines if len(line.get_xdata())]
        assert len(curves) == 4
        for line in curves:
            persona, name = personas[line.get_color()], conditions[line.get_linestyle()]
            centre = np.average(line.get_xdata(), weights=line.get_ydata())
            assert centre == pytest.approx(means[name, persona, axes.get_xlabel()], abs=0.05)


def test_three_repeats_give_clusters_but_no_densities(db):
    result = run_of(db, OWN, condition("only", 3, repeats=3)).analyze("identifiability")
    assert list(result.figures) == ["components", "pair clusters"]

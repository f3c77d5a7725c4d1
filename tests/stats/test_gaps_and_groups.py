"""FIML and the models of several groups, against their definitions."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal

from agentsim import InputError
from agentsim.stats import cfa, fiml, invariance
from agentsim.stats.group_solver import GroupSolver, Shared, parameters_of
from agentsim.stats.lavaan_syntax import fit_syntax

ITEMS = [f"x{n}" for n in range(12)]
FACTORS = {f"f{k}": ITEMS[4 * k : 4 * k + 4] for k in range(3)}


def answers(seed, n=300, gaps=0.0):
    rng = np.random.default_rng(seed)
    traits = rng.normal(size=(n, 3)) + 0.5 * rng.normal(size=(n, 1))
    values = np.repeat(traits, 4, axis=1) * np.tile([1, 0.8, -0.7, 0.9], 3) + rng.normal(0, 0.7, (n, 12))
    return pd.DataFrame(3 + values, columns=ITEMS).mask(rng.random((n, 12)) < gaps)


def halves(one, other):
    return pd.concat([one.assign(group="a"), other.assign(group="b")], ignore_index=True)


def broken(result):
    return result.items[result.items.breaks][["item", "parameter"]].to_numpy().tolist()


@pytest.mark.parametrize("small", [2, 12])
def test_a_round_is_its_definition_row_by_row(monkeypatch, small):
    monkeypatch.setattr("agentsim.stats.matrices._SMALL", small)
    monkeypatch.setattr(fiml, "_BLOCK_CELLS", 40)
    values, other = answers(0, 60, 0.2).to_numpy(), answers(1)
    means, covariances = other.mean().to_numpy(), other.cov().to_numpy()
    filled, doubt, deviance = values.copy(), np.zeros((12, 12)), 0
    for row in filled:
        gap = np.isnan(row)
        seen = covariances[~gap][:, ~gap]
        density = multivariate_normal(means[~gap], seen).logpdf(row[~gap])
        deviance -= 2 * density + (~gap).sum() * np.log(2 * np.pi)
        slopes = covariances[gap][:, ~gap] @ np.linalg.inv(seen)
        row[gap] = means[gap] + slopes @ (row - means)[~gap]
        doubt[np.ix_(gap, gap)] += covariances[gap][:, gap] - slopes @ covariances[~gap][:, gap]
    expected, ours = fiml.Answers(values).expected(fiml.Moments(means, covariances))
    assert ours == pytest.approx(deviance)
    np.testing.assert_allclose(expected.means, filled.mean(axis=0))
    np.testing.assert_allclose(expected.covariances, np.cov(filled.T, ddof=0) + doubt / 60)


def test_gaps_that_follow_other_answers_bias_listwise_and_not_fiml():
    table = answers(0, 4000)
    gappy = table.assign(x1=table.x1.mask(table.x0 > 3))
    whole, kept = (cfa(own, FACTORS).loadings["f0"] for own in (table, gappy))
    assert kept == pytest.approx(whole, abs=0.03)
    assert cfa(gappy, FACTORS, missing="listwise").loadings["f0"]["x0"] < whole["x0"] - 0.1


@pytest.mark.parametrize("seed", range(4))
def test_fits_do_not_depend_on_units_order_or_empty_rows(seed):
    rng = np.random.default_rng(seed)
    table = halves(answers(seed, 150, 0.1), answers(seed + 9, 120, 0.05) * 1.3 + rng.normal(0, 0.3, 12))
    other = table.copy()
    other[ITEMS] = table[ITEMS] * 10 ** rng.uniform(-3, 3, 12) + 1000
    other = pd.concat([other, pd.DataFrame({"group": ["a"]})]).sample(frac=1, random_state=seed)
    turned = {name: items[::-1] for name, items in reversed(FACTORS.items())}
    ours, theirs = cfa(table, FACTORS), cfa(other, turned)
    assert (theirs.n, theirs.chi2, theirs.srmr) == pytest.approx((270, ours.chi2, ours.srmr), abs=1e-3)
    ours, theirs = invariance(table, FACTORS, "group"), invariance(other, turned, "group")
    np.testing.assert_allclose(ours.steps.chi2, theirs.steps.chi2, atol=1e-3)
    assert sorted(broken(ours)) == sorted(broken(theirs))


def apart(table, one, other):
    table.loc[:149, one] = table.loc[150:, other] = np.nan
    return table


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (answers(0, 24, 0.2), "leave the covariances of 12 items undetermined"),
        (answers(0, gaps=0.1).assign(x3=np.nan), "too few to x3"),
        (answers(0, gaps=0.1).assign(x3=[np.nan, 2, 2] * 100), "same answer to x3"),
        (answers(0, gaps=0.1).assign(x3=lambda own: own.x2), "copies"),
        (apart(answers(0), FACTORS["f0"], FACTORS["f1"]), "never answered together"),
        (apart(answers(0), ["x0", "x1"], ["x2", "x3"]), "x0 with x2, x0 with x3"),
    ],
)
def test_gaps_that_leave_no_fit_are_named(table, message):
    with pytest.raises(InputError, match=message):
        cfa(table, FACTORS)


def test_a_likelihood_that_has_all_but_settled_gives_rough_indices(monkeypatch):
    table = answers(0, 600, 0.4)
    settled = cfa(table, FACTORS)
    monkeypatch.setattr(fiml, "_MOST_ROUNDS", 12)
    monkeypatch.setattr(fiml, "_STRETCH", 3)
    rough = cfa(table, FACTORS)
    assert (settled.is_rough, rough.is_rough) == (False, True) and "roughly" in repr(rough)
    assert settled.chi2 - 0.5 < rough.chi2 < settled.chi2


def test_bad_arguments_are_named():
    table = halves(answers(0), answers(1, 10))
    with pytest.raises(InputError, match="in the group b, a factor model of 12 items needs more"):
        invariance(table, FACTORS, "group")
    with pytest.raises(InputError, match="from 2 to 12 groups, not 310"):
        invariance(table, FACTORS, "x0")
    with pytest.raises(InputError, match="did you mean 'listwise'"):
        cfa(table, FACTORS, missing="listwize")
    with pytest.raises(InputError, match="nobody answered both x0 and x1"):
        fit_syntax(apart(answers(0), "x0", "x1"), "f =~ x0 + x1 + x2 + x3")


def test_a_true_difference_in_the_trait_breaks_nothing_and_is_measured():
    other = answers(1, 2000)
    other[FACTORS["f1"]] += 0.5 * np.sqrt(1.25) * np.array([1, 0.8, -0.7, 0.9])
    result = invariance(halves(answers(0, 2000), other), FACTORS, "group")
    assert broken(result) == [] and result.steps.p.min() > 0.01
    np.testing.assert_allclose(result.means.difference, [0, 0.5, 0], atol=0.1)


def test_the_item_tests_have_the_mean_of_chi_squared_despite_gaps():
    def chi2(seed):
        one, other = answers(2 * seed, 300), answers(2 * seed + 1, 300)
        other.loc[::2, ["x0", "x4", "x8"]] = np.nan
        items = invariance(halves(one, other), FACTORS, "group").items
        return items.chi2[items["item"].isin(["x0", "x4", "x8"])]

    assert np.mean([chi2(seed) for seed in range(12)]) == pytest.approx(1, abs=0.35)


def test_a_scale_with_no_two_items_alike_has_no_mean():
    other = answers(1, 800)
    other[FACTORS["f0"]] += [1.5, -1.5, 3, 0]
    result = invariance(halves(answers(0, 800), other), FACTORS, "group")
    assert broken(result) == [[item, "intercept"] for item in FACTORS["f0"]]
    assert result.items.one_of_a_pair.sum() == 2
    assert result.means.difference.isna().tolist() == [True, False, False]


def test_the_derivatives_of_several_groups_are_those_of_their_discrepancy():
    rng, tables = np.random.default_rng(0), [answers(seed) + 0.3 * seed for seed in range(2)]
    groups = [fiml.Moments(own.mean().to_numpy() - 3, own.cov().to_numpy()) for own in tables]
    shared = Shared(np.arange(12) != 1, np.arange(12) % 4 != 1)
    solver = GroupSolver(groups, np.array([0.3, 0.7]), np.arange(12) // 4, rng.uniform(0.8, 1.2, 12), shared)
    start = solver.at(parameters_of(np.tile([0.7, 0.6, -0.5, 0.8], 3), rng.uniform(0.3, 0.6, (2, 12))))
    size = len(solver.derivatives(start, True)[0])
    point = solver._moved(start, rng.uniform(0, 0.05, size))
    pairs = [(solver._moved(point, step), solver._moved(point, -step)) for step in 1e-5 * np.eye(size)]

    def slope(function):
        return np.array([function(up) - function(down) for up, down in pairs]) / 2e-5

    gradient, hessian = solver.derivatives(point, True)
    np.testing.assert_allclose(gradient, slope(lambda own: own.discrepancy), atol=1e-6)
    np.testing.assert_allclose(hessian, slope(lambda own: solver.derivatives(own, True)[0]), atol=1e-5)

import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import false_discovery_control
from sklearn.metrics.pairwise import cosine_similarity

from agentsim import InputError
from agentsim.stats import cfa, curve_distance, pci
from agentsim.stats.cfa_solver import Solver
from agentsim.stats.fit_indices import Indices
from agentsim.stats.inference import q_values
from agentsim.stats.lavaan_syntax import fit_syntax

INDICES = {
    "chi2": ("chisq", 1e-3),
    "df": ("df", 0),
    "cfi": ("cfi", 1e-6),
    "tli": ("tli", 1e-6),
    "rmsea": ("rmsea", 1e-6),
    "srmr": ("srmr", 1e-4),
}


def lavaan_case(reference, name):
    case = json.loads((reference / f"oracles/{name}.json").read_text())
    syntax = (reference / "oracles" / case["model"]).read_text()
    factors = {
        name: items.split(" + ") for name, items in re.findall(r"(\w+) +=~ (.*)", syntax) if name != "G"
    }
    return case, pd.read_csv(reference / "oracles" / case["data"]), factors, syntax


@pytest.mark.parametrize("likelihood", ["normal", "wishart"])
@pytest.mark.parametrize("name", ["hs1939", "keyed", "pvq_n1480", "pvq_n148_a", "pvq_n148_b", "pvq_heywood"])
def test_cfa_agrees_with_lavaan(reference, name, likelihood):
    case, table, factors, syntax = lavaan_case(reference, name)
    fit, expected = cfa(table, factors, "G =~" in syntax, likelihood), case[likelihood]
    for ours, (theirs, tolerance) in INDICES.items():
        assert getattr(fit, ours) == pytest.approx(expected[theirs], abs=tolerance), ours
    assert fit.rmsea_ci == pytest.approx((expected["rmsea.ci.lower"], expected["rmsea.ci.upper"]), abs=1e-6)
    assert len(fit.improper) == len(expected["warnings"])
    if "ioq" in expected:
        assert fit.ioq == pytest.approx(expected["ioq"], abs=1e-3)
        for factor in factors:
            assert fit.loadings[factor] == pytest.approx(expected["std_loadings"][factor], abs=1e-3)
        np.testing.assert_allclose(fit.factor_correlations, expected["factor_correlations"], atol=1e-3)


@pytest.mark.parametrize(
    ("name", "variant"), [("hs1939", "normal"), ("keyed", "wishart"), ("pvq_heywood", "bounded")]
)
def test_a_model_in_lavaan_syntax_agrees_with_lavaan(reference, name, variant):
    case, table, _, syntax = lavaan_case(reference, name)
    fit, _ = fit_syntax(table, syntax, "wishart" if variant == "wishart" else "normal")
    for ours, (theirs, tolerance) in INDICES.items():
        assert getattr(fit, ours) == pytest.approx(case[variant][theirs], abs=tolerance), ours


def test_the_papers_rmsea_follows_from_its_chi_squared():
    table_1 = {
        2623.78: (0.079, 0.074, 0.084),
        2711.10: (0.082, 0.077, 0.086),
        2485.15: (0.075, 0.070, 0.079),
        2481.24: (0.074, 0.070, 0.079),
        2489.01: (0.075, 0.070, 0.079),
        2633.03: (0.079, 0.075, 0.084),
        2671.06: (0.081, 0.076, 0.085),
    }
    for chi2, published in table_1.items():
        indices = Indices(1367, 148 - 1, chi2)
        assert round(indices.rmsea, 3) == published[0]
        # The first row's interval is a mean of 500 intervals, and so is not quite that of its mean.
        assert indices.rmsea_ci == pytest.approx(published[1:], abs=6e-4 if chi2 == 2623.78 else 5e-4)


def factor_data(seed, n=300):
    rng = np.random.default_rng(seed)
    factors = rng.normal(size=(n, 3)) + 0.5 * rng.normal(size=(n, 1))
    loadings = rng.uniform(0.5, 1.2, 12) * np.tile([1, 1, -1, 1], 3)
    values = (
        np.repeat(factors, 4, axis=1) * loadings
        + rng.normal(size=(n, 12)) * 0.7
        + 0.4 * rng.normal(size=(n, 1))
    )
    table = pd.DataFrame(values, columns=[f"x{n}" for n in range(12)])
    return table, {f"f{k}": list(table.columns[4 * k : 4 * k + 4]) for k in range(3)}


@pytest.mark.parametrize("common", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_cfa_agrees_with_semopy(seed, common):
    table, factors = factor_data(seed)
    lines = [f"{name} =~ " + " +\n  ".join(items) + "  # comment" for name, items in factors.items()]
    if common:
        lines += [
            "g =~ " + " + ".join(f"1*{item}" for item in table),
            *(f"g ~~ 0*{name}" for name in factors),
        ]
    ours, (theirs, estimates) = cfa(table, factors, common), fit_syntax(table, "\n".join(lines))
    assert (ours.df, ours.chi2, ours.srmr) == pytest.approx((theirs.df, theirs.chi2, theirs.srmr), abs=1e-3)
    standardised = estimates[estimates.right == "f1"].set_index("left").standardised[factors["f1"]]
    assert ours.loadings["f1"] == pytest.approx(standardised.to_dict(), abs=1e-3)


@given(st.integers(0, 50), st.lists(st.floats(0.1, 30), min_size=12, max_size=12))
def test_fit_does_not_depend_on_units_or_order(seed, units):
    table, factors = factor_data(seed, 120)
    turned = {name: items[::-1] for name, items in reversed(factors.items())}
    assert cfa(table * units + 5, turned).chi2 == pytest.approx(cfa(table, factors).chi2, abs=1e-4)


def test_incomplete_rows_may_be_left_out_and_one_item_is_its_own_factor():
    table, factors = factor_data(0)
    gappy = table.mask(np.eye(300, 12, dtype=bool))
    listwise = cfa(gappy, factors, missing="listwise")
    assert (cfa(gappy, factors).n, listwise.n, listwise.chi2) == pytest.approx(
        (300, 288, cfa(table[12:], factors).chi2)
    )
    fit = cfa(table, {"f0": factors["f0"], "alone": ["x5"]})
    assert (fit.df, fit.loadings["alone"]["x5"]) == (5, pytest.approx(1))


def test_a_failed_fit_gives_no_indices():
    # Two items of a factor that correlates with nothing else cannot be told from their residuals.
    rows = pd.DataFrame(
        np.linalg.qr(np.column_stack([np.ones(60), np.random.default_rng(0).normal(size=(60, 6))]))[0][:, 1:]
    )
    table = pd.DataFrame(
        {"a": rows[0] + rows[1], "b": rows[0] + rows[2], "c": rows[3] + rows[4], "d": rows[3] + rows[5]}
    )
    fit = cfa(table, {"f": ["a", "b"], "g": ["c", "d"]})
    assert not fit.converged and not fit.loadings
    assert np.isnan([fit.chi2, fit.cfi, fit.tli, fit.rmsea, *fit.rmsea_ci, fit.srmr]).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t[:12], "needs more than 12 respondents"),
        (lambda t: t.assign(x3=4.1), "same answer to x3"),
        (lambda t: t.assign(x3=t.x2), "exact combinations"),
        (lambda t: t.rename(columns={"x3": "X3"}), "unknown column 'x3'"),
    ],
)
def test_data_that_cannot_be_fitted_is_named(change, message):
    table, factors = factor_data(0)
    with pytest.raises(InputError, match=message):
        cfa(change(table), factors)


@pytest.mark.parametrize(
    ("syntax", "message"), [("f =~ NA*x0 + x1 + x2", "not supported"), ("f =~ x0 + x1 + y", "unknown item")]
)
def test_syntax_that_semopy_would_misread_is_refused(syntax, message):
    with pytest.raises(InputError, match=message):
        fit_syntax(factor_data(0)[0], syntax)


@pytest.mark.parametrize("name", ["pci_small", "pci_n1480"])
def test_pci_agrees_with_esda(reference, name):
    oracle = json.loads((reference / f"oracles/{name}.json").read_text())
    responses, embeddings = (
        pd.read_csv(reference / "oracles" / oracle[key]) for key in ("responses", "embeddings")
    )
    n = len(responses)
    for case in oracle["cases"]:
        result = pci(responses, embeddings, k=case["k"])
        np.testing.assert_allclose(result.scores, case["pci"], atol=1e-6)
        assert np.flatnonzero(result.isolated).tolist() == case["islands"]
        assert np.argsort(-result.scores)[: n // 10].tolist() == case["top10pct"]
        varying = responses.nunique() > 1
        np.testing.assert_allclose(
            result.global_i[varying], np.array(case["esda_global_I"], dtype=float)[: varying.sum()], atol=1e-6
        )
        if "esda_Is" in case:
            expected = np.array(case["esda_Is"], dtype=float)[:, : varying.sum()] * n / (n - 1)
            np.testing.assert_allclose(result.local[:, varying], expected, atol=1e-6)


def by_definition(responses, embeddings, k):
    similar = cosine_similarity(embeddings).round(12)
    np.fill_diagonal(similar, -np.inf)
    near = similar >= np.sort(similar)[:, [-k]]
    weights = np.where(near & near.T, similar.clip(0), 0)
    local = np.zeros_like(responses)
    for item, column in enumerate(responses.T):
        seen = ~np.isnan(column)
        if column[seen].min() < column[seen].max():
            z = column - column[seen].mean()
            total = weights[:, seen].sum(axis=1)
            local[:, item] = (
                z * (weights[:, seen] @ z[seen]) / np.where(total, total, 1) / np.mean(z[seen] ** 2)
            )
        local[~seen, item] = np.nan
    return local


@given(st.integers(0, 1000), st.integers(1, 29), st.booleans())
def test_pci_is_its_definition_with_ties_gaps_and_constants(seed, k, has_gaps):
    rng = np.random.default_rng(seed)
    embeddings = rng.normal(size=(12, 4))[rng.integers(12, size=30)]
    responses = np.column_stack([rng.integers(1, 7, (30, 3)), np.full(30, 4.1)])
    responses[rng.random(responses.shape) < 0.1 * has_gaps] = np.nan
    result, order = pci(responses, embeddings, k), rng.permutation(30)
    np.testing.assert_allclose(result.local, by_definition(responses, embeddings, k), atol=1e-5)
    np.testing.assert_allclose(
        pci(responses[order], embeddings[order], k).scores, result.scores[order], atol=1e-12
    )


def test_pci_in_blocks_is_exact():
    rng = np.random.default_rng(0)
    responses, embeddings = rng.normal(size=(3000, 2)), rng.normal(size=(3000, 8))
    result = pci(responses, embeddings, 40)
    np.testing.assert_allclose(result.local, by_definition(responses, embeddings, 40), atol=1e-6)
    assert set(result.quadrants[(result.z > 0) & (result.lag < 0)]) == {"high-low"}


@given(st.lists(st.floats(0, 1), min_size=1, max_size=20))
def test_q_values_agree_with_scipy(p):
    np.testing.assert_allclose(q_values([*p, np.nan]), [*false_discovery_control(p), np.nan])


def test_the_papers_curves_give_its_table_iv(reference):
    curves = dict(list(pd.read_csv(reference / "data/curves/scaling_law_curves.csv").groupby("condition")))
    published = {
        "standard": [32.23, 21.05, 28.74, 34.48, 37.92, 70.25],
        "antialign": [26.50, 24.39, 30.80, 29.16, 30.50, 63.45],
        "narrative": [9.98, 30.80, 11.92, 27.55, 25.95, 51.21],
        "literary": [4.85, 13.77, 11.07, 13.23, 7.28, 23.75],
    }
    for name, figures in published.items():
        result = curve_distance(curves[name], curves["human"])
        assert [round(value, 2) for value in (*result.per_trait.values(), result.overall)] == figures


def test_curve_distance_never_extrapolates():
    ages = np.arange(18, 80)
    baseline = pd.DataFrame({"age": ages, "a": 50.0, "b": ages**3 / 1e4})
    young = baseline[ages <= 45].assign(a=lambda t: 50 + t.age / 10, b=lambda t: t.b - 4)
    result = curve_distance(young, baseline)
    assert (result.ages, result.per_trait, result.overall) == (
        [20, 30, 40],
        pytest.approx({"a": 3, "b": 4}),
        pytest.approx(5),
    )


def test_the_solvers_derivatives_are_those_of_its_discrepancy_and_of_the_manual():
    table, _ = factor_data(0)
    own, rng = np.repeat(np.arange(3), 4), np.random.default_rng(0)
    sample, common = table.corr().to_numpy(), rng.uniform(0.8, 1.2, 12)
    solver = Solver(sample, own, common)
    start = np.concatenate([np.tile([0.7, 0.6, -0.5, 0.8], 3), rng.uniform(0.3, 0.6, 12), [0.05]])

    def at(point):
        return solver.at(point[:12], point[12:24], point[24])

    def slope(function):
        return (
            np.array([function(start + step) - function(start - step) for step in 1e-5 * np.eye(25)]) / 2e-5
        )

    fit = at(start)
    gradient, hessian = solver.derivatives(fit, is_exact=True)
    np.testing.assert_allclose(gradient, slope(lambda point: at(point).discrepancy), atol=1e-6)
    expected = slope(lambda point: solver.derivatives(at(point), is_exact=True)[0])
    np.testing.assert_allclose(np.triu(hessian), np.triu(expected), atol=1e-5)

    # As docs/cfa-solver.md has it, one pair of parameters at a time.
    pattern, precision = np.eye(3)[own] * fit.loadings[:, None], fit.precision
    misfit, root = (
        precision - precision @ sample @ precision,
        np.linalg.cholesky(pattern.T @ precision @ pattern),
    )
    whitener, basis = np.linalg.inv(root).T, np.vstack([np.eye(12), common])
    seen, pull = (basis @ matrix @ pattern @ whitener for matrix in (precision, misfit))
    covaried, unit = (fit.phi @ root)[own], whitener[own]

    def both(one, other):
        return np.outer(one, other) + np.outer(other, one)

    changes = [both(basis[i], pattern @ fit.phi[own[i]]) for i in range(12)] + [np.outer(e, e) for e in basis]
    mixed = [both(seen[i], covaried[i]) + both(pull[i], unit[i] - covaried[i]) for i in range(12)]
    mixed += [np.outer(s, s) - both(p, s) for s, p in zip(seen, pull, strict=True)]
    by_hand = np.einsum(
        "ij,ajk,kl,bli->ab", precision - 2 * misfit, changes, precision, changes, optimize=True
    )
    by_hand[:12, :12] += 2 * misfit * fit.phi[own][:, own]
    np.testing.assert_allclose(by_hand - np.einsum("aij,bji->ab", mixed, mixed), expected, atol=1e-5)

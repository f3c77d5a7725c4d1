"""The kernels against lavaan, psych and esda, on the simulated answers of scripts/build_oracles.py."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT

from agentsim.stats import cfa, invariance, pci, reliability
from agentsim.stats.lavaan_syntax import fit_syntax

FOLDER = ROOT / "tests/fixtures/oracles"
LAVAAN, ESDA = (json.loads((FOLDER / f"{name}.json").read_text()) for name in ("lavaan", "esda"))


def answers(name):
    table = pd.read_csv(FOLDER / f"{name}.csv")
    factors = dict.fromkeys(column.partition("_")[0] for column in table if column != "group")
    return table, {factor: list(table.filter(like=f"{factor}_")) for factor in factors}


def assert_fits_alike(fit, expected):
    assert (fit.chi2, fit.df) == pytest.approx((expected["chisq"], expected["df"]), abs=1e-3)
    ours = fit.cfi, fit.tli, fit.rmsea, *fit.rmsea_ci, fit.srmr
    names = "cfi", "tli", "rmsea", "rmsea.ci.lower", "rmsea.ci.upper", "srmr"
    assert ours == pytest.approx([expected[name] for name in names], abs=1e-4)


@pytest.mark.parametrize("likelihood", ["normal", "wishart"])
@pytest.mark.parametrize("name", ["plain", "common", "heywood", "gaps", "common_gaps"])
def test_cfa_agrees_with_lavaan(name, likelihood):
    fit, expected = cfa(*answers(name), name.startswith("common"), likelihood), LAVAAN[name][likelihood]
    assert_fits_alike(fit, expected)
    loadings = {item: value for own in fit.loadings.values() for item, value in own.items()}
    assert loadings == pytest.approx(expected["loadings"], abs=1e-3)
    np.testing.assert_allclose(fit.factor_correlations, expected["correlations"], atol=1e-3)
    assert bool(fit.improper) == expected["has_negative_variance"] == (name == "heywood")


@pytest.mark.parametrize("name", ["plain", "common", "gaps"])
def test_a_model_in_lavaan_syntax_agrees_with_lavaan(name):
    assert_fits_alike(fit_syntax(answers(name)[0], LAVAAN[name]["model"])[0], LAVAAN[name]["normal"])


@pytest.mark.parametrize("name", ["plain", "gaps"])
def test_a_model_with_predictors_agrees_with_lavaan(name):
    expected = LAVAAN["predictors"]
    assert_fits_alike(fit_syntax(answers(name)[0], expected["model"])[0], expected[name])


def test_a_pair_that_nobody_answered_has_lavaans_chi_squared_on_one_degree_less():
    fit, expected = cfa(*answers("unpaired")), LAVAAN["unpaired"]["normal"]
    assert (fit.chi2, fit.df + 1) == pytest.approx((expected["chisq"], expected["df"]), abs=1e-3)
    assert fit.loadings["f1"]["f1_1"] == pytest.approx(expected["loadings"]["f1_1"], abs=1e-3)


@pytest.mark.parametrize(
    ("name", "options"),
    [("fiml", {}), ("listwise", {"missing": "listwise"}), ("common", {"common_factor": True})],
)
def test_invariance_agrees_with_lavaan(name, options):
    table, factors = answers("groups")
    result, expected = invariance(table, factors, "group", **options), LAVAAN["groups"][name]
    for step, *ours in result.steps[["step", "chi2", "df", "cfi", "rmsea", "srmr"]].to_numpy():
        theirs = [expected[step][index] for index in ("chisq", "df", "cfi", "rmsea", "srmr")]
        assert ours == pytest.approx(theirs, abs=1e-4)

    broken = result.items[result.items.breaks]
    assert broken[["item", "parameter"]].to_numpy().tolist() == [["f0_1", "loading"], ["f1_2", "intercept"]]
    assert_fits_alike(result.partial, expected["partial"])
    assert broken.points.iloc[1] == pytest.approx(np.ptp(expected["intercepts"]), abs=1e-3)
    means = np.array(expected["factor_means"][1:]) / np.sqrt(np.mean(expected["factor_variances"], axis=0))
    np.testing.assert_allclose(result.means.difference, means.ravel(), atol=1e-3)


def test_alpha_and_omega_agree_with_psych():
    table, factors = answers("plain")
    for factor, items in factors.items():
        covariance, correlations = reliability.pairwise_covariance(table[items].to_numpy() * [1, 1, 1, -1])
        ours = {"alpha": reliability.alpha(covariance), "omega": reliability.omega(correlations)}
        assert ours == pytest.approx(LAVAAN["reliability"][factor], abs=1e-4)


@pytest.mark.parametrize("case", ESDA["cases"], ids=lambda case: f"k={case['k']}")
def test_pci_agrees_with_esda(case):
    result, n = pci(ESDA["answers"], ESDA["vectors"], k=case["k"]), len(ESDA["answers"])
    # The paper divides the variance by n, and esda by n - 1.
    np.testing.assert_allclose(result.local, np.transpose(case["local"]) * n / (n - 1), atol=1e-6)
    np.testing.assert_allclose(result.global_i, case["global"], atol=1e-6)
    assert np.flatnonzero(result.isolated).tolist() == case["islands"]
    assert bool(case["islands"]) == (case["k"] == 2)

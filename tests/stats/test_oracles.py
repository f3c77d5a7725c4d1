"""The kernels against lavaan, psych and esda, on the simulated answers of scripts/build_oracles.py."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT

from agentsim.stats import cfa, pci, reliability
from agentsim.stats.lavaan_syntax import fit_syntax

FOLDER = ROOT / "tests/fixtures/oracles"
LAVAAN, ESDA = (json.loads((FOLDER / f"{name}.json").read_text()) for name in ("lavaan", "esda"))


def answers(name):
    table = pd.read_csv(FOLDER / f"{name}.csv")
    factors = dict.fromkeys(column.partition("_")[0] for column in table)
    return table, {factor: list(table.filter(like=f"{factor}_")) for factor in factors}


def assert_fits_alike(fit, expected):
    assert (fit.chi2, fit.df) == pytest.approx((expected["chisq"], expected["df"]), abs=1e-3)
    ours = fit.cfi, fit.tli, fit.rmsea, *fit.rmsea_ci, fit.srmr
    names = "cfi", "tli", "rmsea", "rmsea.ci.lower", "rmsea.ci.upper", "srmr"
    assert ours == pytest.approx([expected[name] for name in names], abs=1e-4)


@pytest.mark.parametrize("likelihood", ["normal", "wishart"])
@pytest.mark.parametrize("name", ["plain", "common", "heywood"])
def test_cfa_agrees_with_lavaan(name, likelihood):
    fit, expected = cfa(*answers(name), name == "common", likelihood), LAVAAN[name][likelihood]
    assert_fits_alike(fit, expected)
    loadings = {item: value for own in fit.loadings.values() for item, value in own.items()}
    assert loadings == pytest.approx(expected["loadings"], abs=1e-3)
    np.testing.assert_allclose(fit.factor_correlations, expected["correlations"], atol=1e-3)
    assert bool(fit.improper) == expected["has_negative_variance"] == (name == "heywood")


@pytest.mark.parametrize("name", ["plain", "common"])
def test_a_model_in_lavaan_syntax_agrees_with_lavaan(name):
    assert_fits_alike(fit_syntax(answers(name)[0], LAVAAN[name]["model"])[0], LAVAAN[name]["normal"])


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

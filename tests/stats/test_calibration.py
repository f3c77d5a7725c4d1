"""The kernels of calibration, against plain refits and simulation."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from agentsim.stats import calibration, share_errors
from agentsim.stats.calibration import Options, Rule, dealt, predict


@pytest.mark.parametrize("width", [5, 80])
def test_each_fold_gets_the_ridge_fit_of_the_others(monkeypatch, width):
    monkeypatch.setattr(calibration, "_PENALTIES", (2.0,))
    rng = np.random.default_rng(width)
    options = Options(rng.integers(2, 6, 15))
    known = np.concatenate([rng.dirichlet([3] * size) for size in options.sizes])
    guess, features = options.normalised(np.ones(len(known))), rng.normal(0, 0.2, (len(known), width))
    weights, folds = rng.uniform(0.5, 1, 15), np.arange(15) % 5 - 1
    ours = predict(options, known, weights, folds, {"one": Rule(guess, features)}, {"it": ["one"]})["it"]
    of_option = folds[options.item]
    for fold in range(-1, 4):
        rows = (of_option >= 0) & (of_option != fold)
        fit = Ridge(2.0, fit_intercept=False)
        fit.fit(features[rows], (known**0.5 - guess**0.5)[rows], weights[options.item][rows])
        theirs = options.normalised(np.maximum(guess**0.5 + fit.predict(features), 1e-3) ** 2)
        assert ours[of_option == fold] == pytest.approx(theirs[of_option == fold])


def test_batteries_stay_whole_and_folds_are_even():
    batteries = ["a"] * 5 + list(range(45))
    folds = dealt(batteries)
    assert len(set(folds[:5])) == 1 and np.bincount(folds).tolist() == [5] * 10


@pytest.mark.parametrize("items", [5, 60])
def test_margins_cover_new_errors_even_where_options_err_together(items):
    gaps = np.random.default_rng(0).standard_t(5, (1000, items + 1))
    covered = [abs(own[0]) <= share_errors.margin(np.repeat(own[1:], 2), items) for own in gaps]
    assert 0.93 <= np.mean(covered) <= 0.98


@pytest.mark.parametrize("people", [40, np.inf])
def test_a_sample_is_worth_its_size_however_noisy_the_known_shares(people):
    rng = np.random.default_rng(0)
    truth = rng.uniform(0.1, 0.9, 20_000)
    known = truth if np.isinf(people) else rng.binomial(people, truth) / people
    sizes = np.full(len(truth), people, dtype=float)
    assert share_errors.worth(rng.binomial(12, truth) / 12, known, sizes) == pytest.approx(12, rel=0.05)
    expected = share_errors.sampling_distances(truth, sizes).mean()
    assert expected == pytest.approx(np.abs(known - truth).mean() / 2, rel=0.03)

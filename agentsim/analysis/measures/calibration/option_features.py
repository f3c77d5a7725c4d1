"""What is known of each option before any person is asked, as the rules that `calibrate` chooses among.

A feature's size says how much it may count before the data speak: the ridge penalty is the same for all.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence

import numpy as np

from agentsim.analysis.measures.calibration.questions import Question, options_of, raw_shares, real_options
from agentsim.stats.calibration import Options, Rule
from agentsim.stats.inference import Floats

_TRUST = 0.35  # of the raw shares, until the known items show otherwise
_MISSING_SHARE = 0.02  # likewise, of an option such as "Refused"
_MOST_INDICATORS = 150
_MOST_PERSONAS = 3_000  # more add nothing to the main components
_COMPONENTS = 20
_WAVES = 100

WITHOUT_PERSONAS = ("even", "places", "labels")
WITHOUT_ORDER = ("even", "raw", "shrunk", "sizes")


def rules_for(questions: Sequence[Question]) -> dict[str, Rule]:
    """From the simplest to the richest."""
    options, raw, is_real = options_of(questions), raw_shares(questions), real_options(questions)
    even = options.normalised(np.where(is_real, 1 / options.sums(is_real)[options.item], _MISSING_SHARE))
    shrunk = _TRUST * raw + (1 - _TRUST) * even

    def of_each(features: Callable[[Floats], Floats]) -> Floats:
        pairs = zip(questions, options.split(raw), strict=True)
        return np.vstack([_of_real_options(features, own, question.real) for question, own in pairs])

    slopes, sizes, neighbours = of_each(_slopes), of_each(_sizes), of_each(_neighbours)
    is_missing, raw_missing = 2.0 * ~is_real[:, None], (np.sqrt(raw) * ~is_real)[:, None]
    seats = [[(one.shape, min(place, one.real))] for one in questions for place in range(len(one.codes))]
    places = np.hstack([is_missing, 2 * slopes, _indicators(seats)])
    labels = 0.2 * _indicators([_words(label) for question in questions for label in question.labels])
    shares = np.hstack([places, raw_missing, sizes, neighbours])
    choosers, leanings = _who_chose(questions, options, raw, slopes[:, 0])
    bends = _bends(np.column_stack([sizes, neighbours, slopes, choosers[:, :4], np.sqrt(even)]))
    richer = [labels, 0.3 * choosers, 0.3 * leanings, 0.6 * bends * is_real[:, None]]
    return {
        "even": Rule(even),
        "places": Rule(even, places),
        "labels": Rule(even, np.hstack([places, labels])),
        "raw": Rule(raw),
        "shrunk": Rule(shrunk),
        "sizes": Rule(shrunk, np.hstack([is_missing, raw_missing, sizes])),
        "shares": Rule(shrunk, shares),
        "all": Rule(shrunk, np.hstack([shares, *richer])),
    }


def _of_real_options(features: Callable[[Floats], Floats], raw: Floats, real: int) -> Floats:
    """The features of the real options' shares, each less its mean, and zeros for the missing options."""
    own = features((raw[:real] + 1e-9) / (raw[:real] + 1e-9).sum())
    return np.vstack([own - own.mean(axis=0), np.zeros((len(raw) - real, own.shape[1]))])


def _slopes(share: Floats) -> Floats:
    """A line and an arch over the options, which mean the same for any number of them."""
    place = np.linspace(-1, 1, len(share))
    return np.asarray(np.column_stack([place, place**2]) / np.sqrt(len(share)))


def _sizes(share: Floats) -> Floats:
    """The raw share on several scales, since models squeeze some shares to nothing and swell others."""
    return np.column_stack([share, share**0.5, share**0.25, np.log(share + 0.002) / (4 * len(share) ** 0.5)])


def _neighbours(share: Floats) -> Floats:
    """The raw shares spread over the options nearby, and how each option lies to the personas' mean."""
    place = np.linspace(-1, 1, len(share))
    spreads = [np.exp(-0.5 * ((place[:, None] - place) / width) ** 2) for width in (0.35, 0.7)]
    centre, size = share @ place, np.sqrt(len(share))
    smoothed = [np.sqrt(spread / spread.sum(axis=0) @ share) for spread in spreads]
    return np.column_stack([*smoothed, place * centre / size, np.abs(place - centre) / size])


def _words(label: str) -> list[str]:
    """Its words, and the whole of it, which is marked so that a label of one word counts as both."""
    return [f"={label.casefold()}", *re.findall(r"[\w']+", label.casefold())] if label else []


def _indicators(keys: Sequence[Iterable[Hashable]]) -> Floats:
    """A column of 1 and 0 for each of the commonest keys that two or more options have."""
    counts = Counter(key for own in keys for key in dict.fromkeys(own))
    common = [key for key, count in counts.most_common(_MOST_INDICATORS) if count > 1]
    column_of = {key: column for column, key in enumerate(common)}
    table = np.zeros((len(keys), len(common)))
    for row, own in zip(table, keys, strict=True):
        row[[column_of[key] for key in own if key in column_of]] = 1
    return table


def _who_chose(
    questions: Sequence[Question], options: Options, raw: Floats, line: Floats
) -> tuple[Floats, Floats]:
    """The main ways in which the personas differ: in who chose each option, and in who leans to its end.

    Weighting these amounts to reweighting the personas, and lets items that they answer alike share errors.
    """
    step = math.ceil(len(questions[0].choices) / _MOST_PERSONAS)
    gaps = np.hstack([question.choices[::step] for question in questions])
    gaps -= raw  # in place, since it is the largest array of the analysis
    np.nan_to_num(gaps, copy=False)
    leanings = options.sums(gaps * line)
    leanings /= np.maximum(leanings.std(axis=0), 0.05)
    return (
        _components(gaps / np.sqrt(raw + 0.002), _COMPONENTS),
        _components(leanings, _COMPONENTS // 2)[options.item] * line[:, None],
    )


def _components(table: Floats, count: int) -> Floats:
    """Each column's loadings on the first principal components, by subspace iteration."""
    basis = table @ np.random.default_rng(0).normal(size=(table.shape[1], count + 10))
    for _ in range(3):
        basis = table @ (table.T @ np.linalg.qr(basis)[0])
    _, sizes, directions = np.linalg.svd(np.linalg.qr(basis)[0].T @ table, full_matrices=False)
    # A component's sign is arbitrary, and must not depend on the machine.
    signs = np.sign(directions[np.arange(len(sizes)), np.abs(directions).argmax(axis=1)])
    return np.asarray((directions.T * sizes * signs)[:, :count] / np.sqrt(len(table)))


def _bends(features: Floats) -> Floats:
    """Random Fourier features, with which a linear fit can follow curves and interactions."""
    rng = np.random.default_rng(0)
    spread = np.sqrt(features.var(axis=0).sum()) + 1e-9
    angles = features / spread @ rng.normal(0, 1.5, (features.shape[1], _WAVES))
    return np.asarray(np.cos(angles + rng.uniform(0, 2 * np.pi, _WAVES)) * np.sqrt(2 / _WAVES))

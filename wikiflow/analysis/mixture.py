"""The Gaussian mixture on log2 intertimes of Halfaker et al. 2015 (doi 10.1145/2736277.2741117).

It is fitted to a fine histogram, so its cost does not depend on the number of gaps.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wikiflow.analysis.histograms import BINS_A_DOUBLING, CENTRES, Durations, Floats

MIN_GAPS = 50
MIN_DEVIATION = 0.5  # in doublings; a narrower component would be one bot's timer
MIN_DISTANCE = 3  # in doublings, between two kinds of gap
MIN_SIDE_SHARE, MIN_SIDE_GAPS = 0.01, 15  # on each side of a valley; fewer are only outliers
MAX_ITERATIONS, TOLERANCE = 1000, 1e-8
JUDGED_GAPS = 50_000  # the paper's sample; with far more, any wrinkle would earn a component
BLURRED_BELOW, MOST_UNSEEN = math.log2(2.5), 1.5  # see _Observed
HOUR = math.log2(3600)


class Component(NamedTuple):
    weight: float
    mean: float  # of log2 seconds
    deviation: float

    def density(self, at: Floats) -> Floats:
        height = self.weight / (self.deviation * math.sqrt(2 * math.pi))
        return height * np.exp(-0.5 * ((at - self.mean) / self.deviation) ** 2)


_SHORT, _WITHIN = Component(0.55, 2, 2), Component(0.77, 6.7, 2.75)
_BETWEEN, _BREAK = Component(0.15, 16.5, 2.2), Component(0.05, 22.5, 2.5)
_PAPERS_STARTS = [
    [_WITHIN, _BETWEEN],
    [_WITHIN, _BETWEEN, _BREAK],
    [_SHORT, _WITHIN, _BETWEEN],
    [_SHORT, _WITHIN, _BETWEEN, _BREAK],
]


@dataclass(frozen=True)
class Mixture:
    components: list[Component]  # by mean
    threshold: float | None = None  # log2 seconds; None where there is no valley

    @property
    def threshold_seconds(self) -> float | None:
        return None if self.threshold is None else float(2**self.threshold)

    @property
    def names(self) -> list[str]:
        """The paper's names for the components, which mean something only on the two sides of a valley."""
        if self.threshold is None:
            return [str(number + 1) for number in range(len(self.components))]
        below = sum(component.mean < self.threshold for component in self.components)
        return (
            ["short"] * (below - 1) + ["within", "between"] + ["break"] * (len(self.components) - below - 1)
        )


def density(components: list[Component], at: Floats) -> Floats:
    return sum((component.density(at) for component in components), np.zeros_like(at))


def fit_mixture(gaps: Durations, components: int | None = None) -> Mixture:
    """Unless the number of `components` is given, the Bayesian information criterion picks it."""
    if gaps.positive < MIN_GAPS:
        return Mixture([])
    observed, judged = _Observed.of(gaps), min(gaps.positive, JUDGED_GAPS)
    starts = [_even_start(gaps, 1), _even_start(gaps, 2), *_PAPERS_STARTS]
    fits = (_maximise(observed, start) for start in starts if components in (None, len(start)))
    best, _ = min(fits, key=lambda fit: 3 * len(fit[0]) * math.log(judged) - 2 * judged * fit[1])
    return Mixture(best, _threshold(best, gaps.counts))


def _even_start(gaps: Durations, number: int) -> list[Component]:
    """For data on another time scale than the paper's."""
    means = np.interp((np.arange(number) + 0.5) / number * gaps.positive, gaps.counts.cumsum(), CENTRES)
    return [Component(1 / number, mean, 2) for mean in means]


@dataclass(frozen=True)
class _Observed:
    """The share of gaps in each bin.

    A clock of whole seconds blurs the shortest gaps, and some of them are lost among the zeros. Taken as
    they stand, they would bend the fit and move the threshold by a tenth. So of the first `blurred` bins
    only the sum is believed, and only as a lower bound.
    """

    at: Floats
    shares: Floats
    blurred: int

    @classmethod
    def of(cls, gaps: Durations) -> _Observed:
        blurred = (CENTRES > -8) & (CENTRES < BLURRED_BELOW) & gaps.whole_seconds
        kept = blurred | (gaps.counts > 0) & ((CENTRES > -8) | (not gaps.whole_seconds))
        return cls(CENTRES[kept], gaps.counts[kept] / gaps.counts[kept].sum(), int(blurred.sum()))

    def completed(self, densities: Floats) -> tuple[Floats, float]:
        """The shares with the blurred ones as a mixture would have them, and its log likelihood."""
        shares, (short, clear) = self.shares.copy(), np.split(densities, [self.blurred])
        likelihood = shares[self.blurred :] @ np.log(clear)
        if seen := shares[: self.blurred].sum():
            expected = min(short.sum() / BINS_A_DOUBLING, 1 - 1e-12)
            true = np.clip((1 - seen) * expected / (1 - expected), seen, MOST_UNSEEN * seen)
            shares[: self.blurred] = true * short / short.sum()
            likelihood += seen * math.log(expected * seen / true) - math.log1p(expected * (seen / true - 1))
        return shares / shares.sum(), float(likelihood)


def _maximise(observed: _Observed, start: list[Component]) -> tuple[list[Component], float]:
    """Expectation maximisation. Also gives the log likelihood of one gap."""
    (weights, means, deviations), at = np.array(start).T, observed.at
    likelihood = -math.inf
    for _ in range(MAX_ITERATIONS):
        distances = (at - means[:, None]) / deviations[:, None]
        owned = (weights / deviations / math.sqrt(2 * math.pi))[:, None] * np.exp(
            -0.5 * distances**2
        ) + 1e-300
        densities = owned.sum(axis=0)
        earlier, (shares, likelihood) = likelihood, observed.completed(densities)
        if abs(likelihood - earlier) < TOLERANCE:
            break
        owned *= shares / densities
        weights = owned.sum(axis=1)
        means = owned @ at / weights
        deviations = np.sqrt(np.maximum(owned @ at**2 / weights - means**2, MIN_DEVIATION**2))
    fitted = map(Component, weights.tolist(), means.tolist(), deviations.tolist(), strict=True)
    return sorted(fitted, key=lambda component: component.mean), likelihood


def _threshold(components: list[Component], counts: Floats) -> float | None:
    """Where the components on the two sides of a valley cross. Of several, the one nearest an hour."""
    crossings = []
    for split in range(1, len(components)):
        share = sum(component.weight for component in components[:split])
        if min(share, 1 - share) < max(MIN_SIDE_SHARE, MIN_SIDE_GAPS / counts.sum()):
            continue
        at = np.linspace(components[split - 1].mean, components[split].mean, 4001)
        below, above = density(components[:split], at), density(components[split:], at)
        lowest = int(np.argmin(below + above))
        crosses = below[0] > above[0] and below[-1] < above[-1]
        if (
            crosses
            and at[-1] - at[0] >= MIN_DISTANCE
            and 0 < lowest < len(at) - 1
            and _dips(counts, at[0], at[lowest], at[-1])
        ):
            crossings.append(float(at[np.argmax(above > below)]))
    return min(crossings, key=lambda crossing: abs(crossing - HOUR), default=None)


def _dips(counts: Floats, left: float, valley: float, right: float) -> bool:
    """Whether the data agree, beyond chance. Two Gaussians fitted to a plateau dip where it does not."""
    reach = min(1, (right - left) / 4)
    at_left, at_valley, at_right = (counts[abs(CENTRES - x) <= reach].sum() for x in (left, valley, right))
    low, high = sorted([at_left, at_right])
    below_the_higher = at_valley < min(0.85 * high, high - 3 * math.sqrt(high + at_valley))
    return bool(below_the_higher and at_valley < low + 2 * math.sqrt(low + at_valley))

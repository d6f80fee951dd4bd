"""The Gaussian mixture on log2 intertimes of Halfaker et al. 2015 (doi 10.1145/2736277.2741117).

It is fitted to a fine histogram, so its cost does not depend on the number of gaps.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wikiflow.analysis.histograms import CENTRES, Floats

MIN_GAPS = 50
MIN_DEVIATION = 0.5  # in doublings; a narrower component would be one bot's timer
MAX_ITERATIONS, TOLERANCE = 1500, 1e-9
JUDGED_GAPS = 50_000  # the paper's sample; with far more, any wrinkle would earn a component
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


def fit_mixture(counts: Floats, components: int | None = None) -> Mixture:
    """`counts` has the gaps at each of CENTRES. The Bayesian information criterion picks `components`."""
    gaps = round(counts.sum())
    if gaps < MIN_GAPS:
        return Mixture([])
    at, shares = CENTRES[counts > 0], counts[counts > 0] / counts.sum()
    judged = min(gaps, JUDGED_GAPS)

    def criterion(fitted: list[Component]) -> float:
        likelihood = shares @ np.log(density(fitted, at) + 1e-300)
        return float(3 * len(fitted) * math.log(judged) - 2 * judged * likelihood)

    starts = [_even_start(at, shares, 1), _even_start(at, shares, 2), *_PAPERS_STARTS]
    fits = (_maximise(at, shares, start) for start in starts if components in (None, len(start)))
    best = min(fits, key=criterion)
    return Mixture(best, _threshold(best, counts))


def _even_start(at: Floats, shares: Floats, number: int) -> list[Component]:
    """For data on another time scale than the paper's."""
    means = np.interp((np.arange(number) + 0.5) / number, shares.cumsum(), at)
    return [Component(1 / number, mean, 2) for mean in means]


def _maximise(at: Floats, shares: Floats, start: list[Component]) -> list[Component]:
    """Expectation maximisation."""
    weights, means, deviations = np.array(start).T
    likelihood = -math.inf
    for _ in range(MAX_ITERATIONS):
        distances = (at - means[:, None]) / deviations[:, None]
        owned = (weights / deviations)[:, None] * np.exp(-0.5 * distances**2) + 1e-300
        totals = owned.sum(axis=0)
        earlier, likelihood = likelihood, shares @ np.log(totals)
        if abs(likelihood - earlier) < TOLERANCE:
            break
        owned *= shares / totals
        weights = owned.sum(axis=1)
        means = owned @ at / weights
        deviations = np.sqrt(np.maximum(owned @ at**2 / weights - means**2, MIN_DEVIATION**2))
    fitted = map(Component, weights.tolist(), means.tolist(), deviations.tolist())
    return sorted(fitted, key=lambda component: component.mean)


def _threshold(components: list[Component], counts: Floats) -> float | None:
    """Where the components on the two sides of a valley cross. Of several, the one nearest an hour."""
    crossings = []
    for split in range(1, len(components)):
        at = np.linspace(components[split - 1].mean, components[split].mean, 4001)
        below, above = density(components[:split], at), density(components[split:], at)
        lowest = int(np.argmin(below + above))
        crosses = below[0] > above[0] and below[-1] < above[-1]
        if crosses and 0 < lowest < len(at) - 1 and _dips(counts, at[0], at[lowest], at[-1]):
            crossings.append(float(at[np.argmax(above > below)]))
    return min(crossings, key=lambda crossing: abs(crossing - HOUR), default=None)


def _dips(counts: Floats, left: float, valley: float, right: float) -> bool:
    """Whether the data agree, beyond chance. Two Gaussians fitted to a plateau dip where it does not."""
    reach = min(1, (right - left) / 4)
    at_left, at_valley, at_right = (counts[abs(CENTRES - x) <= reach].sum() for x in (left, valley, right))
    low, high = sorted([at_left, at_right])
    below_the_higher = at_valley < min(0.85 * high, high - 3 * math.sqrt(high + at_valley))
    return bool(below_the_higher and at_valley < low + 2 * math.sqrt(low + at_valley))

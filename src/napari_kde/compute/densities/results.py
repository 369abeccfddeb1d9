"""What the density functions return."""

from dataclasses import dataclass, field

import numpy as np

from ..common.plottable import Plottable
from ..engine.options import Options


def entropy(probability: np.ndarray) -> float:
    """Shannon's entropy of probabilities that sum to 1, in nats."""
    positive = probability[probability > 0]
    return float(-np.sum(positive * np.log(positive))) + 0.0  # never -0.0


@dataclass(frozen=True, eq=False)
class Density(Plottable):
    """The `probability` of each bin, which sums to 1, and the `edges` of the bins."""

    probability: np.ndarray
    edges: np.ndarray
    settings: Options = field(default_factory=dict)  # the automatic options, as chosen

    @property
    def centres(self) -> np.ndarray:
        """The middle of each bin."""
        return (self.edges[:-1] + self.edges[1:]) / 2

    @property
    def entropy(self) -> float:
        """The entropy of the bins, in nats."""
        return entropy(self.probability)


class HueDensity(Density):
    """A density over the circle of hues, in radians."""


@dataclass(frozen=True, eq=False)
class JointDensity(Plottable):
    """The `probability` at `[bin of a, bin of b]`, which sums to 1, and the `edges` for each."""

    probability: np.ndarray
    edges: tuple[np.ndarray, np.ndarray]
    settings: Options = field(default_factory=dict)  # the automatic options, as chosen

    @property
    def marginals(self) -> tuple[Density, Density]:
        """The marginal densities of a and of b, over the pixels where both are in range."""
        a = Density(self.probability.sum(axis=1), self.edges[0])
        b = Density(self.probability.sum(axis=0), self.edges[1])
        return a, b

    @property
    def entropy(self) -> float:
        """H(a, b), in nats."""
        return entropy(self.probability)

    @property
    def marginal_entropies(self) -> tuple[float, float]:
        """H(a) and H(b), in nats."""
        a, b = self.marginals
        return a.entropy, b.entropy

    @property
    def conditional_entropies(self) -> tuple[float, float]:
        """H(a | b) and H(b | a), in nats."""
        a, b = self.marginal_entropies
        return max(self.entropy - b, 0.0), max(self.entropy - a, 0.0)

    @property
    def mutual_information(self) -> float:
        """H(a) + H(b) − H(a, b), in nats."""
        return max(sum(self.marginal_entropies) - self.entropy, 0.0)

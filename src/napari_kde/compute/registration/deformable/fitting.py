"""The deformation that maximises local information less a penalty on roughness, coarse to fine."""

from dataclasses import dataclass

import numpy as np

from ...engine.progress import Progress, steps, subprogress
from .. import matrices
from ..deformation import Deformation
from ..pyramid import Grid
from . import lbfgs
from .basis import SplineBasis, separable_product, transposed
from .folding import Jacobian, without_folds
from .levels import Level, Levels

# Knots lie this many of a level's pixels apart.
_KNOT_SPACING = 6
# The coarsest level has at least this many pixels, by dimension.
_MIN_PIXELS = {2: 300, 3: 2500}
# Below this length, in the finest level's pixels, the penalty is on third derivatives, not second.
_SMOOTHNESS_LENGTH = 10.0
# The penalty's weight at first, its limits, and the limits on the factor by which it changes.
_FIRST_WEIGHT = {2: 1000.0, 3: 100.0}
_WEIGHT_LIMITS = (0.01, 1e9)
_WEIGHT_CHANGE = (0.1, 30.0)
# Windows overlap and pixels are correlated, so the information overstates the evidence, by about
# this factor for each dimension.
_OVERCOUNT = {2: 3.0, 3: 13.0}
# In a volume most of that is due to what the fixed image does not explain, so the factor is less in
# proportion where that is below this fraction.
_TYPICAL_UNEXPLAINED = 0.25
# Differing contrasts seem to displace edges by up to about this many of the finest level's pixels.
# A deformation that is no larger is as likely to be that, so it gets a stiffer penalty.
_ARTIFACT_DISTANCE = {2: 0.45, 3: 0.75}
_MAX_ARTIFACT_STIFFENING = 3.5
# Coarser levels only have to bring the finest within reach, for which they are made softer.
# A volume's are not: it has pixels enough at every level.
_COARSE_SOFTENING = {2: 0.33, 3: 1.0}
# A level is undone unless it raises the finest one's score, by this factor for each level between.
_MIN_GAIN = 1.02
# A level that is undone multiplies the weight by this, up to the limit.
_UNDONE_STIFFENING = 4
_MAX_UNDONE_WEIGHT = 3e4
# The information's curvature, as a fraction of the mean squared derivative of each pixel's.
_CURVATURE = 0.1
# Where a level explains little, its changes are damped: fully once this fraction is unexplained,
# with this weight, and more for those shorter than this many of its pixels.
_DAMPED_UNEXPLAINED = 0.4
_DAMPING_POWER = 5
_DAMPING = 0.04
_DAMPING_LENGTH = 3
_FOLD_WEIGHT = 20.0
# The images are a close match if the level before explained this fraction of their local variance.
_CLOSE_MATCH = 0.8
# A plane is fitted beyond the effort's number of pixels while this fraction of it is explained.
_WORTH_REFINING = 0.7
# In a level's pixels, as root mean squares: the longest step, and one that is short enough to stop.
_MAX_STEP = 0.7
_TOLERANCE = 0.004


@dataclass(frozen=True)
class Effort:
    """How far a fit goes."""

    max_pixels: float  # of the finest level
    coarse_rounds: int  # at each level. The penalty's weight is estimated between them.
    fine_rounds: int
    coarse_steps: int  # in each round
    fine_steps: int
    judged: bool  # whether a coarser level is undone if it lowers the finest level's score


@dataclass(frozen=True)
class Fit:
    """A deformation of the fixed image's world, to be followed by the matrix.

    `distance` is how far it moves the places where the images agree, on average, in world units.
    """

    deformation: Deformation
    distance: float


def fit_deformation(
    fixed: Grid,
    moving: Grid,
    matrix: np.ndarray,
    effort: Effort,
    stiffness: float,
    progress: Progress,
) -> Fit:
    """Improve on a `matrix` from the fixed image's world to the moving one's.

    The penalty's weight is estimated from the images, and multiplied by `stiffness`.
    """
    levels = Levels(fixed, moving, matrix)
    finest = coarsest = levels.first_within(effort.max_pixels)
    while levels.pixels(coarsest + 1) >= _MIN_PIXELS[levels.ndim]:
        coarsest += 1
    judge = _Judge(levels[finest]) if effort.judged else None
    weight = _FIRST_WEIGHT[levels.ndim] * stiffness
    coarse_stiffness = stiffness * _COARSE_SOFTENING[levels.ndim]
    previous = None
    for k, part in steps(range(coarsest, finest, -1), subprogress(progress, 0, 0.3)):
        fit = _LevelFit(levels[k], levels.lengths, 2**finest, weight, previous)
        fit.run(effort.coarse_rounds, effort.coarse_steps, coarse_stiffness, part)
        fit.estimate_weight(coarse_stiffness)
        if judge and not judge.accepts(fit.basis, fit.amplitudes, _MIN_GAIN ** (k - finest - 1)):
            fit.undo(weight)
        weight = fit.weight
        previous = fit
    for k, part in steps(range(finest, -1, -1), subprogress(progress, 0.3, 1)):
        fit = _LevelFit(levels[k], levels.lengths, 2**k, weight, previous)
        fit.run(effort.fine_rounds, effort.fine_steps, stiffness, part)
        if fit.explained < _WORTH_REFINING or levels.ndim == 3:
            break
        weight = fit.weight
        previous = fit

    basis = fit.basis
    amplitudes = without_folds(basis, fit.amplitudes)
    coefficients = basis.coefficients(amplitudes) / _by_component(basis.knot_spacings)
    to_knots = matrices.affine([1] * (3 - levels.ndim) + [*1 / basis.knot_spacings], 1)
    to_knots = matrices.extract(to_knots @ levels.to_box, levels.ndim)
    return Fit(Deformation(to_knots, coefficients.astype(np.float32)), fit.distance() * levels.unit)


def _by_component(values: np.ndarray) -> np.ndarray:
    return values.astype(np.float32).reshape(-1, *[1] * len(values))


def _field(level: Level, factors: list[np.ndarray], amplitudes: np.ndarray) -> np.ndarray:
    """The displacement on a level's lattice, in its indices."""
    return separable_product(factors, amplitudes / _by_component(level.steps))


class _Judge:
    """The finest level, which no coarser one has seen, decides whether each of them helped.

    Between different contrasts, large shapes can match best in the wrong place.
    """

    def __init__(self, level: Level) -> None:
        self._level = level
        shape = (level.ndim, *level.shape)
        self._similarity = level.similarity(np.zeros(shape, np.float32))
        self._best = self._similarity.local(level.warp(np.zeros(shape, np.float32)))

    def accepts(self, basis: SplineBasis, amplitudes: np.ndarray, min_gain: float) -> bool:
        field = _field(self._level, basis.at(self._level.positions), amplitudes)
        score = self._similarity.local(self._level.warp(field))
        accepted = score >= min_gain * self._best
        if accepted:
            self._best = score
        return accepted


class _LevelFit:
    """The `amplitudes` of a deformation in one level's `basis`, and the objective there."""

    def __init__(
        self,
        level: Level,
        lengths: np.ndarray,
        finest: int,
        weight: float,
        previous: "_LevelFit | None",
    ) -> None:
        """`finest` is the last level's spacing, and `weight` is the penalty's, to start with."""
        self._level = level
        self._finest = finest
        self.weight = weight
        spacing = level.spacing
        self.basis = basis = SplineBasis(lengths, _KNOT_SPACING * np.maximum(level.steps, spacing))
        self.start = np.zeros(basis.shape, np.float32)
        if previous:
            self.start = basis.convert(previous.amplitudes, previous.basis)
        self.amplitudes: np.ndarray = self.start
        self._factors = basis.at(level.positions)
        close = previous is None or previous.explained > _CLOSE_MATCH
        self._similarity = level.similarity(_field(level, self._factors, self.start), close)
        self._jacobian = Jacobian(basis, 2 if level.ndim == 2 else 1)
        self._pixel_volume = float(level.steps.prod())
        # Each mode's penalty, in the finest level's pixels. A coarser level's pixels are means of
        # several, so they count for more against it.
        self._roughness = basis.bending * float(finest) ** (2 - level.ndim) * finest / spacing
        self._roughness *= 1 + (basis.frequencies * _SMOOTHNESS_LENGTH * finest) ** 2
        # Each mode's sum of squared displacements over the level's pixels, in those pixels.
        self._mass = basis.squares / (spacing**2 * self._pixel_volume)
        self._measure()

    def _information(self, amplitudes: np.ndarray) -> tuple[float, np.ndarray]:
        """Its value, and its derivatives by the displacement of each pixel."""
        field = _field(self._level, self._factors, amplitudes)
        value, by_values = self._similarity(self._level.warp(field))
        field *= by_values.reshape(self._level.shape)
        return value, field

    def _measure(self) -> None:
        """Estimate the information's curvature along each mode, at the current amplitudes."""
        _, derivatives = self._information(self.amplitudes)
        mean_square = float(np.vdot(derivatives, derivatives)) / derivatives.size
        self._curvature = _CURVATURE * mean_square * self._mass

    @property
    def explained(self) -> float:
        """The fraction of the moving image's local variance that the fixed image explains."""
        return self._similarity.local.explained_overall

    def run(self, rounds: int, max_steps: int, stiffness: float, progress: Progress) -> None:
        """Improve the amplitudes, and between the rounds estimate the penalty's weight."""
        for k, part in steps(range(rounds), progress):
            if k > 0:
                self.estimate_weight(stiffness)
            self._minimize(max_steps, part)

    def undo(self, first_weight: float) -> None:
        """Go back to the start, and hand on a stiffer penalty."""
        self.amplitudes = self.start
        self.weight = max(self.weight, min(first_weight * _UNDONE_STIFFENING, _MAX_UNDONE_WEIGHT))

    def _minimize(self, max_steps: int, progress: Progress) -> None:
        spacing = self._level.spacing
        unexplained = 1 - self.explained
        damping = _DAMPING * min(unexplained / _DAMPED_UNEXPLAINED, 1) ** _DAMPING_POWER
        damping *= (1 + (self.basis.frequencies * _DAMPING_LENGTH * spacing) ** 2) ** 2
        damping *= self.basis.cell_volume / (spacing**2 * self._pixel_volume)
        damping = damping.astype(np.float32)
        penalty = (self.weight * self._roughness).astype(np.float32)
        adjoint = transposed(self._factors)
        per_index = 1 / _by_component(self._level.steps)
        fold_weight = _FOLD_WEIGHT / self._pixel_volume

        def objective(amplitudes: np.ndarray) -> tuple[float, np.ndarray]:
            information, derivatives = self._information(amplitudes)
            folds, by_folds = self._jacobian.penalty(amplitudes)
            change = amplitudes - self.start
            by_penalty = penalty * amplitudes
            by_damping = damping * change
            quadratic = float(np.vdot(by_penalty, amplitudes) + np.vdot(by_damping, change)) / 2
            gradient = by_penalty + by_damping + fold_weight * by_folds
            gradient -= separable_product(adjoint, derivatives) * per_index
            return quadratic + fold_weight * folds - information, gradient

        def length(step: np.ndarray) -> float:
            return float(np.sqrt(np.vdot(step, step) / step[0].size)) / (spacing * _MAX_STEP)

        inverse_curvature = (1 / (self._curvature + penalty + damping + 1e-9)).astype(np.float32)
        self.amplitudes = lbfgs.minimize(
            objective,
            self.amplitudes,
            inverse_curvature,
            length,
            max_steps,
            _TOLERANCE / _MAX_STEP,
            progress,
        )

    def estimate_weight(self, stiffness: float) -> None:
        """MacKay's update: the number of modes that the data determine, over their penalty."""
        self._measure()
        determined = self._curvature / (self._curvature + self.weight * self._roughness + 1e-12)
        penalized = self._roughness > 1e-9 * self._roughness.max()
        ndim = self._level.ndim
        count = ndim * float(determined[penalized].sum())
        roughness = float((self._roughness * self.amplitudes**2).sum()) + 1e-12
        artifact = (_ARTIFACT_DISTANCE[ndim] * self._finest / (self.distance() + 1e-9)) ** 2
        stiffness *= min(1 + artifact, _MAX_ARTIFACT_STIFFENING)
        if ndim == 3:
            stiffness *= min((1 - self.explained) / _TYPICAL_UNEXPLAINED, 1)
        estimate = stiffness * _OVERCOUNT[ndim] * count / roughness
        estimate = np.clip(estimate, *np.multiply(self.weight, _WEIGHT_CHANGE))
        self.weight = float(np.clip(estimate, *_WEIGHT_LIMITS))

    def distance(self) -> float:
        """The mean displacement, weighted towards the windows that agree."""
        local = self._similarity.local
        weights = (local.counts * local.explained**2).reshape(
            local.counts.shape[-self._level.ndim :]
        )
        centers = [(along[::2] + along[1::2]) / 2 for along in self._level.positions]
        field = separable_product(self.basis.at(centers), self.amplitudes)
        return float(np.vdot(np.sqrt((field**2).sum(axis=0)), weights) / (weights.sum() + 1e-9))

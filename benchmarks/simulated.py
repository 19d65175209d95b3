"""A simulated judge: a probit model with a stable error for each case and jitter for each call."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr

from calibrate import Calibration, Ratings, Scale
from calibrate.calibration.human_labels import HumanLabels
from calibrate.core.column import Column, Numbered

BINARY = (0.15, 0.85)
FIVE_LEVELS = (0.05, 0.10, 0.20, 0.35, 0.30)

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(80)
_WEIGHTS = _WEIGHTS / _WEIGHTS.sum()


@dataclass(frozen=True)
class GoldSet:
    """Cases: each one's true level, its annotators' labels, and how a judge misreads it."""

    truth: np.ndarray
    labels: np.ndarray
    misreading: np.ndarray


@dataclass(frozen=True)
class Judge:
    """A call sees `level + lenience + error * misreading + jitter * noise`, and rounds it."""

    shares: tuple[float, ...] = BINARY
    error: float = 0.3
    jitter: float = 0.15
    lenience: float = 0.0
    slips: float = 0.0
    """How often an annotator gives a neighbouring level."""

    def gold(self, rng, cases, annotators=1):
        top = len(self.shares) - 1
        truth = rng.choice(top + 1, cases, p=self.shares)
        bounds = self._annotator()[truth].cumsum(axis=1)
        labels = (rng.random((cases, annotators, 1)) > bounds[:, None, :top]).sum(axis=2)
        return GoldSet(truth, labels, rng.standard_normal(cases))

    def calls(self, rng, gold, repeats):
        steady = gold.truth + self.lenience + self.error * gold.misreading
        seen = steady[:, None] + self.jitter * rng.standard_normal((len(steady), repeats))
        return np.floor(seen + 0.5).clip(0, len(self.shares) - 1)

    def kappa(self, gold=None):
        """The true quadratic kappa, which on two levels is Cohen's: overall, or on `gold`."""
        if gold is None:
            levels = np.arange(len(self.shares))
            verdicts = _WEIGHTS @ self._chances(levels[:, None], _NODES)
            joint = self._annotator().T @ (np.array(self.shares)[:, None] * verdicts)
        else:
            labels = np.eye(len(self.shares))[gold.labels].mean(axis=1)
            joint = labels.T @ self._chances(gold.truth, gold.misreading) / len(labels)
        gap = np.subtract.outer(*[np.arange(len(joint))] * 2) ** 2
        return 1 - (joint * gap).sum() / (joint.sum(axis=1) @ gap @ joint.sum(axis=0))

    def unstable(self, repeats=5):
        chances = self._chances(np.arange(len(self.shares))[:, None], _NODES)
        return 1 - np.array(self.shares) @ ((chances**repeats).sum(axis=2) @ _WEIGHTS)

    def tuned(self, setting, kappa):
        """The same judge, with `setting` moved until its true kappa is `kappa`."""
        found = brentq(lambda x: replace(self, **{setting: x}).kappa() - kappa, 0.001, 9)
        return replace(self, **{setting: found})

    def worse(self, setting, drop, gold):
        """The same judge, with `setting` raised until its true kappa on `gold` is `drop` lower."""
        start, target = getattr(self, setting), self.kappa(gold) - drop
        found = brentq(
            lambda x: replace(self, **{setting: x}).kappa(gold) - target, start, 30, xtol=1e-5
        )
        return replace(self, **{setting: found})

    def _chances(self, truth, misreading):
        """Of each verdict, along a new last axis."""
        steady = truth + self.lenience + self.error * misreading
        edges = np.r_[-np.inf, np.arange(len(self.shares) - 1) + 0.5, np.inf]
        return np.diff(ndtr((edges - steady[..., None]) / self.jitter))

    def _annotator(self):
        size = len(self.shares)
        near = np.eye(size, k=1) + np.eye(size, k=-1)
        return (1 - self.slips) * np.eye(size) + self.slips * near / near.sum(axis=1)[:, None]


@cache
def judge(kappa=0.75, unstable=0.14, shares=BINARY, slips=0.0):
    """The judge with this true kappa, and this share of cases that flip in five calls."""

    def split(part):
        def scaled(spread):
            return Judge(shares, spread * (1 - part**2) ** 0.5, spread * part, 0.0, slips)

        return scaled(brentq(lambda spread: scaled(spread).kappa() - kappa, 0.01, 5))

    return split(brentq(lambda part: split(part).unstable() - unstable, 0.1, 0.999))


def ratings(scale, values):
    """A row of `values` for each case, as the product's table. NaN is a call that failed."""
    case, repeat = (index.ravel() for index in np.indices(values.shape))
    blank, flat = Column.constant("", values.size), values.ravel().astype(float)
    return Ratings(
        scale=scale,
        case=Column(case, Numbered(range(len(values)))),
        rater=blank,
        repeat=Column(repeat, Numbered(range(values.shape[1]))),
        order=blank,
        value=flat,
        problem=Column(np.isnan(flat).astype(np.intp), ["", "refused"]),
        reason=blank,
    )


def results(scale, gold, *runs):
    """A `Calibration` for each run of calls on `gold`."""
    scale = Scale.parse(scale)
    reference = HumanLabels(ratings(scale, gold.labels))
    return [
        Calibration(name="simulated", reference=reference, verdicts=ratings(scale, calls))
        for calls in runs
    ]

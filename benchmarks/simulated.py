"""A simulated judge: a probit model with a stable error for each case and jitter for each call."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr

BINARY = (0.15, 0.85)
FIVE_LEVELS = (0.05, 0.10, 0.20, 0.35, 0.30)

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(80)
_WEIGHTS = _WEIGHTS / _WEIGHTS.sum()


@dataclass(frozen=True)
class Gold:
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
        return Gold(truth, labels, rng.standard_normal(cases))

    def calls(self, rng, gold, repeats):
        steady = gold.truth + self.lenience + self.error * gold.misreading
        seen = steady[:, None] + self.jitter * rng.standard_normal((len(steady), repeats))
        return np.floor(seen + 0.5).clip(0, len(self.shares) - 1)

    def kappa(self):
        """The true quadratic kappa against an annotator; on two levels, Cohen's."""
        joint = self._annotator().T @ (
            np.array(self.shares)[:, None] * (_WEIGHTS @ self._chances())
        )
        gap = np.subtract.outer(*[np.arange(len(joint))] * 2) ** 2
        return 1 - (joint * gap).sum() / (joint.sum(axis=1) @ gap @ joint.sum(axis=0))

    def unstable(self, repeats=5):
        return 1 - np.array(self.shares) @ ((self._chances() ** repeats).sum(axis=2) @ _WEIGHTS)

    def tuned(self, setting, kappa, bounds=(0.001, 3.0)):
        """The same judge, with `setting` moved until its true kappa is `kappa`."""
        found = brentq(lambda x: replace(self, **{setting: x}).kappa() - kappa, *bounds)
        return replace(self, **{setting: found})

    def _chances(self):
        """By true level, misreading and verdict."""
        levels = np.arange(len(self.shares))
        steady = levels[:, None] + self.lenience + self.error * _NODES
        edges = np.r_[-np.inf, levels[:-1] + 0.5, np.inf]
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

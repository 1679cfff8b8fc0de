"""The distance of tables [replica, row, column] from a limit. Each kind can be pickled."""

import math
from dataclasses import dataclass

import numpy as np

from tdcheck.algorithms.steps import Array
from tdcheck.theory.fixed_points.quantile import QuantileDistance

SWEEP_UPDATES, MAX_SWEEPS = 200, 64


@dataclass(frozen=True)
class Distance:
    """The largest error of any number."""

    norm: str
    centre: Array
    rows: list[int]
    """The rows that count."""
    radius: float
    """How far the centre may be from the limit, in the norm."""

    def size(self, differences: Array) -> Array:
        """The norm of each row."""
        sizes = np.abs(differences)
        return sizes[..., 0] if sizes.shape[-1] == 1 else sizes.max(axis=-1)  # The first is quick.

    def scale(self) -> float:
        """A distance that is large for this limit."""
        return float(np.abs(self.centre).max())

    def mean_square(self, covariance: Array) -> float:
        """Of a row's deviation from its mean."""
        return float(np.diag(covariance).max())

    def estimates(self, tables: Array) -> Array:
        """The row of each entry."""
        return tables

    def by_row(self, tables: Array) -> Array:
        with np.errstate(all="ignore"):
            sizes = self.size(self.estimates(tables) - self.centre)
            return np.fmin(sizes, np.inf)  # NaN becomes infinite.

    def __call__(self, tables: Array, updates: int = 0) -> Array:
        return self.by_row(tables)[:, self.rows].max(axis=1)


@dataclass(frozen=True)
class WeightsDistance(Distance):
    """The tables hold weights. The centre, like the errors, has a row for each entry."""

    features: Array
    """Φ, as a sparse matrix."""

    def estimates(self, tables: Array) -> Array:
        return (self.features @ tables[..., 0].T).T[..., None]


@dataclass(frozen=True)
class CramerDistance(Distance):
    stride: float

    def size(self, differences: Array) -> Array:
        return np.sqrt(self.stride * (np.cumsum(differences, axis=-1)[..., :-1] ** 2).sum(axis=-1))

    def scale(self) -> float:
        return math.sqrt(self.stride)

    def mean_square(self, covariance: Array) -> float:
        return float(self.stride * np.diag(covariance.cumsum(0).cumsum(1))[:-1].sum())


@dataclass(frozen=True)
class DistanceToSet(Distance):
    """Quantiles may have many fixed points, and the distance to them has only an upper bound."""

    bounds: QuantileDistance

    def by_row(self, tables: Array) -> Array:
        with np.errstate(all="ignore"):
            return super().by_row(tables) if self.bounds.is_point else self.bounds.residuals(tables)

    def __call__(self, tables: Array, updates: int = 0) -> Array:
        """The bound is tightened for a small share of the time that the `updates` took."""
        sweep = SWEEP_UPDATES * max(self.bounds.layout.cost, 2000) // tables.shape[-1]
        return self.bounds(tables, min(updates // max(sweep, 1), MAX_SWEEPS))[1]

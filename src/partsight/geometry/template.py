"""The typical good piece, and the turn and shift that lay it on a silhouette.

P: the template's points. K: poses that are tried at once. A pose is x, y and radians, clockwise.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

COARSE, FINE = 2.5, 0.8  # px of blur
STEPS = 5  # of Gauss-Newton, at each
POINTS, ANGLES, TRIED = 500, 60, 4
LEAST_VARIANCE = 0.002
TIE = 1.25  # a symmetric piece fits as well in another turn, and keeps the least one
NOISE = 0.2  # of a cost; between two far under it, chance would decide


@dataclass(frozen=True)
class Level:
    points: np.ndarray  # (P, 2) from the template's centre
    values: np.ndarray  # (P, 4)
    variances: np.ndarray  # (P,)
    slopes: np.ndarray  # (P, 4, 3) of the values, by the pose

    def differences(self, shape: np.ndarray, poses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(K, P, 4), and (K, P) their squares over what is usual."""
        x, y, cosine, sine = poses[:, :1], poses[:, 1:2], np.cos(poses[:, 2:]), np.sin(poses[:, 2:])
        u, v = self.points.T
        across, down = x - 0.5 + cosine * u - sine * v, y - 0.5 + sine * u + cosine * v
        apart = cv2.remap(shape, across, down, cv2.INTER_LINEAR) - self.values
        return apart, np.einsum("kpc,kpc->kp", apart, apart) / self.variances

    def costs(self, shape: np.ndarray, poses: np.ndarray) -> np.ndarray:
        """Cauchy's loss, under which a missing or added part hardly pulls."""
        return np.log1p(self.differences(shape, poses)[1]).mean(axis=1)

    def refined(self, shape: np.ndarray, poses: np.ndarray) -> np.ndarray:
        poses = poses.copy()
        for _ in range(STEPS):
            apart, squares = self.differences(shape, poses)
            weights = 1 / (self.variances * (1 + squares))
            curvature = (weights @ self._products).reshape(-1, 3, 3)
            pull = (apart * weights[..., None]).reshape(len(poses), -1) @ self.slopes.reshape(-1, 3)
            # A round piece says nothing of its turn, which the damping then leaves alone.
            damping = 0.02 * curvature[:, :1, :1] * np.diag([1, 1, self._square_radius]) + 1e-6 * np.eye(3)
            u, v, turn = np.linalg.solve(curvature + damping, -pull[..., None])[..., 0].T
            cosine, sine = np.cos(poses[:, 2]), np.sin(poses[:, 2])
            poses += np.c_[cosine * u - sine * v, sine * u + cosine * v, turn]
        return poses

    @cached_property
    def _products(self) -> np.ndarray:
        return np.einsum("pci,pcj->pij", self.slopes, self.slopes).reshape(-1, 9)

    @cached_property
    def _square_radius(self) -> float:
        return float(np.square(self.points).sum(axis=1).mean())


@dataclass(frozen=True, eq=False)
class Template:
    mean: np.ndarray  # (H, W, 4) of the good pieces' shapes, with their centroid in the middle
    variance: np.ndarray  # (H, W)

    def align(self, shape: np.ndarray, centre: np.ndarray, usual: float = 0) -> np.ndarray:
        """The pose of the piece whose centroid is about `centre`. `usual` is the likeliest turn."""
        (coarse, fine), (blurred, sharp) = self._levels, _bands(shape)
        turns = np.arange(ANGLES) * 2 * np.pi / ANGLES
        poses = np.c_[np.tile(centre, (ANGLES, 1)), usual + turns].astype(np.float32)
        costs = coarse.costs(blurred, poses)
        dips = np.flatnonzero((costs <= np.roll(costs, 1)) & (costs <= np.roll(costs, -1)))
        poses = poses[[0, *dips[np.argsort(costs[dips])[:TRIED]]]]
        poses = fine.refined(sharp, coarse.refined(blurred, poses))
        costs = (coarse.costs(blurred, poses) + NOISE) * (fine.costs(sharp, poses) + NOISE)
        best = poses[costs <= TIE * costs.min()]
        return best[np.cos(best[:, 2] - usual).argmax()].astype(float)

    @cached_property
    def _levels(self) -> list[Level]:
        variance = cv2.GaussianBlur(self.variance, (0, 0), COARSE)
        return [
            self._level(band, variance / share) for band, share in zip(_bands(self.mean), (1, 4), strict=True)
        ]

    def _level(self, mean: np.ndarray, variance: np.ndarray) -> Level:
        """Its points are spread over the template's slopes."""
        down, across = np.gradient(mean, axis=(0, 1))
        steepness = np.sqrt(down**2 + across**2).sum(axis=2)
        rows, columns = np.nonzero(steepness >= np.quantile(steepness, 0.99) / 5)
        some = np.random.default_rng(0).permutation(len(rows))[:POINTS]
        at = rows[some], columns[some]
        points = (np.c_[at[1], at[0]] + 0.5 - np.divide(variance.shape[::-1], 2)).astype(np.float32)
        slopes = across[at], down[at], down[at] * points[:, :1] - across[at] * points[:, 1:]
        return Level(points, mean[at], variance[at] + LEAST_VARIANCE, np.stack(slopes, axis=2))


def _bands(shape: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The coarse shape, and the detail. That lacks the soft shadows, which do not turn with the piece."""
    coarse = cv2.GaussianBlur(shape, (0, 0), COARSE)
    return coarse, cv2.GaussianBlur(shape, (0, 0), FINE) - coarse

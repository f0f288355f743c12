"""Seeded inputs, crowded where an algorithm is likeliest to go wrong."""

import numpy as np
from numpy.typing import DTypeLike

from .bounds import Array

# Kinks, and the switch from a series to an exponential at 1.
JOINS = (0.5, 1, 3, 6)

# The |x| at which a kernel clamps its argument, or a result saturates, underflows or overflows.
THRESHOLDS = {
    "float32": (5.9, 9.01, 10.1, 10.49, 11, 13.15, 14.014, 17.33, 22, 40, 44.36, 49.55, 87.34,
                87.9, 91.86, 99.1, 103.97, 3.3e-13, 1e-12, 1.1e-19, 1e18, 9.2e18, 2e19, 8.5e37,
                3.2386e38),
    "float64": (7.75, 19.06, 21.18, 21.266, 22, 37.43, 37.62, 37.928, 40, 44, 354.9, 360.1, 708.4,
                708.96, 714.97, 720.2, 745.13, 4e-103, 1e-12, 1.5e-154, 1e18, 6.7e153, 2e154,
                4.5e307, 1.7109e308),
}  # fmt: skip


def extremes(dtype: DTypeLike) -> Array:
    """NaN, and both signs of 0, inf and the ends of the subnormal and the normal numbers."""
    info = np.finfo(dtype)
    below_normal = info.smallest_normal - info.smallest_subnormal
    sizes = [0, info.smallest_subnormal, below_normal, info.smallest_normal, info.max, np.inf]
    return np.array([np.nan, *sizes, *np.negative(sizes)], dtype)


def landmarks(dtype: DTypeLike) -> Array:
    """The extremes, and each join with the floats on either side of it."""
    joins = np.array(JOINS, dtype)
    sizes = np.concatenate([joins, np.nextafter(joins, 0), np.nextafter(joins, np.inf)])
    return np.concatenate([extremes(dtype), sizes, -sizes])


@np.errstate(over="ignore", under="ignore")
def sample(dtype: DTypeLike, count: int, seed: int = 0) -> Array:
    """The landmarks and about `count` more float32 or float64 inputs."""
    rng = np.random.default_rng(seed)
    info = np.finfo(dtype)
    share = count // 10
    reach = -1.06 * np.log(float(info.smallest_normal))  # Past where e^-x rounds to 0.

    def around(centers: Array) -> Array:
        distance = 2 ** rng.uniform(-info.nmant, -4, share) * rng.uniform(-1, 1, share)
        return rng.choice(centers, share) * (1 + distance)

    def seams(step: float, end: float) -> Array:
        # e^x changes its power of two at odd multiples of ln 2 / 2, and e^2x at half those.
        return around(np.arange(step, end, 2 * step))

    sizes = np.concatenate(
        [
            2 ** rng.uniform(info.minexp - info.nmant, info.maxexp, share),
            2 ** rng.uniform(-info.nmant - 8, 0, share),
            rng.uniform(0, 2, share),
            rng.uniform(0, 8, share),
            rng.uniform(0, 40, share),
            rng.uniform(0, reach, share),
            around(np.array(JOINS + THRESHOLDS[info.dtype.name])),
            seams(np.log(2) / 2, reach),
            seams(np.log(2) / 2, 10)[::2],
            seams(np.log(2) / 4, 10)[::2],
            seams(np.log(2) / 4, reach / 2),
        ]
    )
    # Most of the tails are on the left.
    signed = sizes * rng.choice([-1, -1, 1], len(sizes))
    return np.concatenate([landmarks(dtype), signed.astype(dtype)])

"""Seeded inputs: values, memory layouts, and shapes that reach every path of the row kernels."""

import numpy as np

from cyact._spec import ACTIVATIONS


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def normal(rng, shape, dtype=np.float64, spread=3.0):
    return np.asarray(spread * rng.standard_normal(shape)).astype(dtype)


def special_values(dtype):
    """NaN, and both signs of 0, inf and the extremes of each float type that fit the dtype."""
    limits = [np.finfo(t) for t in (np.float16, np.float32, np.float64)]
    sizes = [float(v) for f in limits for v in (f.smallest_subnormal, f.tiny, f.max)]
    sizes += [0, 1, 20, 100, 1000, 1e10, 1e20, 1e200, np.inf]
    with np.errstate(all="ignore"):
        return np.array([*sizes, *np.negative(sizes), np.nan]).astype(dtype)


def parameter_sets(parameters):
    """The defaults, then others from all over each domain. They are exact in every float type."""
    values = {
        "real": (0.375, 2.5, -1.5, 0.0),
        "positive": (0.375, 2.5, 0.125, 4.0),
        "nonnegative": (0.375, 2.5, 0.0, 4.0),
        "bound": (0.375, 2.5, -1.5, 0.0),
        "ordered": (0.0, 2.5, 0.375, 4.0),  # Added to the parameter before.
    }
    yield {}
    for turn in range(4 if parameters else 0):
        chosen, value = {}, 0.0
        for position, (name, _, domain, *_) in enumerate(parameters):
            value = values[domain][turn - position] + (value if domain == "ordered" else 0)
            chosen[name] = value
        yield chosen


ROWS = {row.name: row for row in ACTIVATIONS}


def _inside(x, shape, index):
    view = np.full(shape, 77, x.dtype)[index]
    view[...] = x
    return view


def _unaligned(x):
    view = np.empty(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    view[...] = x
    return view


# Each gives a new, writable array of the same values. x has at least one axis.
LAYOUTS = {
    "c": lambda x: x.copy("C"),
    "fortran": lambda x: x.copy("F"),
    "transposed": lambda x: np.moveaxis(np.moveaxis(x, 0, -1).copy(), -1, 0),
    "strided": lambda x: _inside(x, (*x.shape[:-1], 2 * x.shape[-1]), np.s_[..., ::2]),
    "padded": lambda x: _inside(x, (*x.shape[:-1], x.shape[-1] + 3), np.s_[..., 1:-2]),
    "reversed": lambda x: np.flip(np.flip(x).copy()),
    "unaligned": _unaligned,
    "byte-swapped": lambda x: x.astype(x.dtype.newbyteorder() if x.dtype.kind != "V" else x.dtype),
}


def any_layout(rng, x):
    """x in C order half of the time, since that has the most paths, or else in any layout."""
    if np.ndim(x) == 0:
        return x
    return LAYOUTS[pick(rng, "c", pick(rng, *LAYOUTS))](x)


def _near(rng, *lengths):
    """One of these lengths or its neighbour: loops change course at round numbers."""
    return max(1, pick(rng, *lengths) + pick(rng, -1, 0, 1))


def _between(rng, low, high):
    return int(np.exp(rng.uniform(np.log(low), np.log(high + 1))))


def _four_axes(rng):
    shape = [_between(rng, 1, 6), _between(rng, 2, 6), _between(rng, 2, 20), _between(rng, 5, 300)]
    return tuple(rng.permutation(shape).tolist())


# Each draws a shape and the axis that rows lie along.
ONE_AXIS = {
    "short rows": lambda r: ((_near(r, 2, 16, 256, 512, 1500), _between(r, 2, 33)), -1),
    "medium rows": lambda r: ((_near(r, 2, 16, 40, 256), _near(r, 24, 48, 72, 100, 128, 256)), 1),
    "long rows": lambda r: ((_between(r, 1, 5), _near(r, 512, 1024, 2048, 4096, 8192, 20000)), -1),
    "very long rows": lambda r: ((*pick(r, (), (2,)), _near(r, 32768, 65540, 140000)), -1),
    "middle axis": lambda r: ((_near(r, 2), _between(r, 2, 70), _near(r, 3, 16, 50, 256, 600)), 1),
    "long first axis": lambda r: ((_between(r, 300, 9000), _near(r, 3, 8, 16, 32)), 0),
    "tall and wide": lambda r: ((_near(r, 64, 256, 270), _near(r, 272, 512, 1296)), 0),
    "any of four axes": lambda r: (_four_axes(r), int(r.integers(-4, 4))),
}
SEVERAL_AXES = {
    "adjacent axes": lambda r: (_four_axes(r), pick(r, (0, 1), (2, 1), (-2, -1), (1, 2, 3))),
    "separate axes": lambda r: (_four_axes(r), pick(r, (0, 2), (1, 3), (-1, 0), (0, 2, 3))),
    "all axes": lambda r: (_four_axes(r), pick(r, None, (0, 1, 2, 3))),
}
GEOMETRIES = ONE_AXIS | SEVERAL_AXES

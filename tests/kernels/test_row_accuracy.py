"""The stated accuracy of the softmax family and of a mean, for rows of 2 to 10^7 entries.

A row repeats a few dozen values, so mpmath can give its exact result from their counts. Repeats
are also the worst case for a running sum, since their rounding errors do not average out.
"""

import numpy as np
import pytest
from support import wide

import cyact
from cyact import reference

mpmath = pytest.importorskip("mpmath")

ROWS = [  # A shape and the axes of a row.
    *(((n,), (0,)) for n in (2, 3, 10, 17, 100, 1000, 4097, 100_000, 10**7)),
    *(((n, 3), (0,)) for n in (2, 17, 1000, 100_000)),
    ((10**7, 2), (0,)),
    ((300, 10), (1,)),
    ((2, 20_000, 17), (1,)),
    ((100_000, 2, 3), (0, 2)),
]


class Row:
    """An array whose rows are all alike, and the exact results for each of its values."""

    def __init__(self, rng, shape, axes, precision, spread, lead=0.0, temperature=1.0):
        row_shape = [n if axis in axes else 1 for axis, n in enumerate(shape)]
        length = np.prod(row_shape)
        values = spread * rng.standard_normal(min(length, 40))
        values[0] = values.max() + lead
        self.values = values.astype(precision)
        choice = rng.integers(1, len(values), length, dtype=np.uint8)
        places = rng.choice(length, len(values), replace=False)
        choice[places] = range(len(values))
        self.x = np.broadcast_to(self.values[choice].reshape(row_shape), shape).copy()
        # Where each value occurs, in the last row.
        index = np.unravel_index(places, row_shape)
        self.places = tuple(index[axis] if axis in axes else -1 for axis in range(len(shape)))

        with mpmath.workdps(80):
            z = [mpmath.mpf(float(v)) / temperature for v in self.values]
            z = [v - z[0] for v in z]
            terms = [
                n * mpmath.exp(v) for n, v in zip(np.bincount(choice).tolist(), z, strict=True)
            ]
            log_total = mpmath.log1p(sum(terms[1:]))
            self.log_p = [v - log_total for v in z]
            self.p = [mpmath.exp(v) for v in self.log_p]
            self.logsumexp = log_total + float(self.values[0])


def assert_within(results, exact, bound):
    """Each result is within bound(|log |exact||) ULP, unless both are below the normal numbers."""
    for result, truth in zip(results, exact, strict=True):
        size, tiny = result.dtype.type(float(abs(truth))), np.finfo(result.dtype).tiny
        if size < tiny:
            assert abs(result) <= tiny
        else:
            ulps = abs(float(result) - truth) / float(np.spacing(size))
            assert float(ulps) <= bound(abs(np.log(size)))


@pytest.mark.parametrize(("shape", "axes"), ROWS, ids=str)
def test_the_softmax_family_holds_its_bounds(rng, shape, axes, precision):
    kinds = [(1, 0), (0.01, 0), (12, 0), (1, 40)]  # Ordinary, level, wide, and with a clear winner.
    for spread, lead in kinds if np.prod(shape) < 10**6 else kinds[:1]:
        row = Row(rng, shape, axes, precision, spread, lead)
        assert_within(cyact.softmax(row.x, axes)[row.places], row.p, lambda log: 8 + log)
        assert_within(cyact.log_softmax(row.x, axes)[row.places], row.log_p, lambda log: 16 + log)
        size = max(abs(float(row.logsumexp)), abs(row.values[0]))
        error = abs(float(cyact.logsumexp(row.x, axes).flat[-1]) - row.logsumexp)
        assert error <= 8 * float(np.finfo(precision).eps * size)


@pytest.mark.parametrize("length", [5, 53, 77, 101, 300])
def test_a_peak_among_equal_scores(rng, length):
    """Each addition then rounds the same way. Tied peaks and confident rows are among these."""
    gaps = np.append(rng.uniform(0, 30, 4000), 0).astype(np.float32)
    peaks = np.arange(len(gaps)), rng.integers(length, size=len(gaps))
    x = np.repeat(-gaps[:, None], length, 1)
    x[peaks] = 0
    log_p = -np.log1p((length - 1) * np.exp(-wide(gaps)))
    assert_within(cyact.softmax(x)[peaks], np.exp(log_p), lambda log: 8 + log)
    assert_within(cyact.log_softmax(x)[peaks], log_p, lambda log: 16 + log)


@pytest.mark.parametrize(("shape", "axes"), [r for r in ROWS if np.prod(r[0]) < 10**6], ids=str)
@pytest.mark.parametrize("temperature", [0.07, 3.3])
def test_softmax_holds_its_bound_with_a_temperature(rng, shape, axes, temperature, precision):
    row = Row(rng, shape, axes, precision, 5 * temperature, temperature=temperature)
    result = cyact.softmax(row.x, axes, temperature=temperature)
    assert_within(result[row.places], row.p, lambda log: 8 + 4 * log)


@pytest.mark.parametrize(("shape", "axes"), [r for r in ROWS if len(r[1]) == 1], ids=str)
def test_cross_entropy_is_as_accurate_as_log_softmax(rng, shape, axes, precision):
    row, (axis,) = Row(rng, shape, axes, precision, spread=1, lead=rng.choice([0, 30])), axes
    labels = np.full(np.delete(shape, axis), row.places[axis][0])
    values, gradient = cyact.cross_entropy_and_gradient(row.x, labels, axis=axis, reduction="none")
    assert_within([-values.flat[-1]], row.log_p[:1], lambda log: 16 + log)
    exact = [mpmath.expm1(row.log_p[0]), *row.p[1:]]
    assert_within(gradient[row.places], exact, lambda log: 16 + log)


@pytest.mark.parametrize(("shape", "axis"), [((10**7,), 0), ((3 * 10**6, 2), 0)], ids=str)
def test_the_backward_passes_do_not_drift(shape, axis):
    n, grad = shape[axis], np.full(shape, 0.1, np.float32)
    y = np.full(shape, 0.5 / n, np.float32)  # Half of a distribution, so that nothing cancels.
    expected = wide(y.flat[0]) * wide(grad.flat[0]) * (1 - n * wide(y.flat[0]))
    assert cyact.softmax_backward(y, grad, axis).flat[-1] == pytest.approx(expected, 2e-6, 0)
    y = np.log(y)
    expected = wide(grad.flat[0]) * (1 - n * np.exp(wide(y.flat[0])))
    assert cyact.log_softmax_backward(y, grad, axis).flat[-1] == pytest.approx(expected, 2e-6, 0)


@pytest.mark.parametrize("loss", ["squared_error", "logistic_loss", "cross_entropy"])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_mean_over_ten_million_samples_does_not_drift(rng, loss, weighted):
    scores = rng.standard_normal((5, 2) if loss == "cross_entropy" else 5).astype(np.float32)
    few = [scores, np.uint8([0, 1, 1, 0, 1]), np.float32([0.1, 0.3, 0.7, 1.1, 0.9])][: 2 + weighted]
    many = [np.concatenate([np.concatenate([a] * 2000)] * 1000) for a in few]

    def call(module, suffix, scores, target, weight=None):
        return getattr(module, loss + suffix)(scores, target, sample_weight=weight)

    expected, expected_gradient = call(reference, "_and_gradient", *few)
    value, gradient = call(cyact, "_and_gradient", *many)
    np.testing.assert_allclose([value, call(cyact, "", *many)], expected, rtol=5e-7)
    np.testing.assert_allclose(wide(gradient[-5:]) * 2e6, expected_gradient, rtol=2e-6)

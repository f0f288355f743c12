"""The bounds that docs/losses.md states, against mpmath, and agreement with PyTorch's autograd."""

import numpy as np
import pytest
from drawing import normal
from numpy.testing import assert_allclose

import cyact

mp = pytest.importorskip("mpmath").mp.clone()
mp.dps = 60

INF = np.inf


def computed(loss, scores, target, **options):
    """The values, the gradient and the Hessian. All three functions must agree on them."""
    alone = getattr(cyact, loss)(scores, target, reduction="none", **options)
    values, gradient = getattr(cyact, f"{loss}_and_gradient")(
        scores, target, reduction="none", **options
    )
    again, hessian = getattr(cyact, f"{loss}_gradient_and_hessian")(scores, target, **options)
    np.testing.assert_array_equal(alone, values)
    np.testing.assert_array_equal(again, gradient)
    return values, gradient, hessian


def errors(results, exact, sizes, precision):
    """In units of eps times the size. Errors near the smallest normal number do not count."""
    info = np.finfo(precision)
    eps, floor = float(info.eps), 10_000 * float(info.tiny)
    return [
        float(max(abs(mp.mpf(float(result)) - value) - floor, 0) / (eps * size + floor))
        for result, value, size in zip(results, exact, sizes, strict=True)
    ]


# Each of these gives, for the value, the gradient and the Hessian, the terms that add up to it.


def huber_loss(a, y, delta):
    r = a - y
    if abs(r) <= delta:
        return [r * r / 2], [r], [1]
    return [delta * (abs(r) - mp.mpf(delta) / 2)], [delta * mp.sign(r)], [0]


def quantile_loss(a, y, quantile):
    q = mp.mpf(quantile)
    return [max(q * (y - a), (q - 1) * (y - a))], [(1 - q) * (a > y) - q * (a < y)], [0]


def poisson_loss(a, y):
    return [mp.exp(a), -y * a], [mp.exp(a), -y], [mp.exp(a)]


def focal_loss(a, y, gamma, alpha):
    up, down = 1 / (1 + mp.exp(-a)), 1 / (1 + mp.exp(a))
    log_loss = y * mp.log1p(mp.exp(-a)) + (1 - y) * mp.log1p(mp.exp(a))
    slopes, q = [(1 - y) * up, -y * down], y * down + (1 - y) * up
    m = q**gamma * (1 if alpha is None else alpha * y + (1 - mp.mpf(alpha)) * (1 - y))
    growth = (1 - 2 * y) * up * down / q
    slope = gamma * m * growth
    bends = [slope * (gamma - 1) * growth, slope * down, -slope * up]
    return (
        [m * log_loss],
        [slope * log_loss, *(m * each for each in slopes)],
        [m * up * down, *(2 * slope * s for s in slopes), *(bend * log_loss for bend in bends)],
    )


def worst_errors(exact, scores, target, **options):
    results = np.transpose(computed(exact.__name__, scores, target, **options))
    found = []
    for a, y, own in zip(scores.tolist(), target.tolist(), results, strict=True):
        terms = exact(mp.mpf(a), mp.mpf(y), **options)
        sizes = [sum(map(abs, each)) for each in terms]
        found.append(errors(own, map(sum, terms), sizes, scores.dtype))
    return np.max(found, axis=0)


def spread(rng, count, precision, largest):
    """Numbers of both signs, some near 0, most of a usual size, and some up to the largest."""
    parts = normal(rng, count, spread=0.01), normal(rng, 3 * count, spread=3)
    return np.concatenate([*parts, rng.uniform(-largest, largest, count)]).astype(precision)


COUNT = 60


@pytest.mark.parametrize(
    ("exact", "options"),
    [(huber_loss, {"delta": 1.3}), *((quantile_loss, {"quantile": q}) for q in (0.1, 0.999))],
)
def test_huber_and_quantile_losses_are_within_2_eps(rng, exact, options, precision):
    scores, target = (spread(rng, COUNT, precision, 1e6) for _ in range(2))
    target[::7] = scores[::7]
    assert worst_errors(exact, scores, target, **options).max() <= 2


def test_the_poisson_loss_is_within_3_eps_of_its_terms(rng, precision):
    scores = spread(rng, COUNT, precision, np.log(np.finfo(precision).max) - 1)
    target = (rng.poisson(2, scores.size) * rng.choice([1, 0.37, 1000], scores.size)).astype("f4")
    assert worst_errors(poisson_loss, scores, target).max() <= 3


@pytest.mark.parametrize(("gamma", "alpha"), [(2, None), (0, None), (0.25, 0.999), (5.5, 0.25)])
def test_the_focal_loss_is_within_its_bound(rng, gamma, alpha, precision):
    scores = spread(rng, COUNT, precision, 100 if precision == np.float32 else 750)
    target = rng.random(scores.size).astype(np.float32)
    target = np.where(rng.random(scores.size) < 0.6, target.round(), target)
    target[::9] = 0.5 - np.float32(1e-3) * target[::9]  # The factor's slope nearly vanishes here.
    assert worst_errors(focal_loss, scores, target, gamma=gamma, alpha=alpha).max() <= 5 + 2 * gamma


@pytest.mark.parametrize("gamma", [0, 1e-30, 0.1, 0.5, 0.99, 1, 1.5, 2, 100, 1e12, 3e38])
def test_the_focal_loss_is_finite_for_every_finite_score(gamma, precision):
    sizes = [0, 1e-30, 1, 17, 40, 87, 88, 95, 104, 200, 709, 745, 1e20, np.finfo(precision).max]
    scores, target = np.meshgrid(np.outer([-1, 1], sizes).astype(precision), [0, 1e-9, 0.5, 1])
    values, *derivatives = computed("focal_loss", scores, target.astype(precision), gamma=gamma)
    assert np.isfinite([values, *derivatives]).all() and values.min() >= 0
    values, gradient, _ = computed(
        "focal_loss", np.array([-200, 200], precision), [1, 1], gamma=gamma
    )
    assert_allclose([*values, *gradient], [200, 0, -1, 0], atol=1e-37)


def exact_divergence(scores, target, temperature):
    rows = [[mp.exp(mp.mpf(x) / temperature) for x in row.tolist()] for row in (scores, target)]
    p, t = (np.array(row) / mp.fsum(row) for row in rows)
    return mp.fsum(b * mp.log(b / a) for a, b in zip(p, t, strict=True) if b), p, t


def divergence_errors(scores, target, temperature):
    value, gradient, hessian = computed("kl_divergence", scores, target, temperature=temperature)
    exact, p, t = exact_divergence(scores, target, temperature)
    eps = float(np.finfo(scores.dtype).eps)
    size = (1 + np.log(len(p))) * (exact + mp.sqrt(abs(exact)) + eps)
    small = np.minimum(p + t, 2 - p - t)
    depths = np.array([1 - mp.log(each) for each in p * (1 - p) * t * (1 - t)])
    curvature = p * (1 - p) / temperature**2
    return (
        *errors([value], [exact], [size], scores.dtype),
        max(errors(gradient, (p - t) / temperature, small * depths / temperature, scores.dtype)),
        max(errors(hessian, curvature, curvature * depths, scores.dtype)),
    )


@pytest.mark.parametrize("classes", [2, 7, 130])
@pytest.mark.parametrize("temperature", [1, 2.7])
def test_the_divergence_is_within_its_bounds(rng, classes, temperature, precision):
    for width, noise in [(0.1, 1e-3), (3, 1e-4), (3, 0.3), (3, 5), (12, 1e-2), (12, 12)]:
        target = normal(rng, classes, spread=width)
        scores = target + normal(rng, classes, spread=noise) + rng.choice([0, 7, -300])
        found = divergence_errors(scores.astype(precision), target.astype(precision), temperature)
        assert max(found) <= 3


@pytest.mark.parametrize(("classes", "axis"), [(2, 1), (10, 0), (1000, 1), (200_000, 1), (900, 0)])
@pytest.mark.parametrize("offset", [0, 30])
def test_a_float32_divergence_of_a_millionth_has_three_digits(rng, classes, axis, offset):
    target = normal(rng, (max(400 // classes, 3), classes), np.float32, spread=2)
    t, noise = cyact.softmax(target.astype(float)), normal(rng, target.shape)
    noise -= (t * noise).sum(1, keepdims=True)
    noise *= np.sqrt(2e-6 / (t * noise**2).sum(1, keepdims=True))
    pair = [a if axis else a.T.copy() for a in ((target + noise + offset).astype("f4"), target)]
    exact = cyact.reference.kl_divergence(
        pair[0].astype(float), pair[1], axis=axis, reduction="none"
    )
    assert_allclose(exact, 1e-6, rtol=0.2)
    assert_allclose(computed("kl_divergence", *pair, axis=axis)[0], exact, rtol=5e-4)


def test_the_divergence_is_never_negative_and_0_from_itself(rng, precision):
    target = normal(rng, (2000, 9), precision)
    scores = np.where(rng.random(target.shape) < 0.2, np.nextafter(target, INF), target)
    assert cyact.kl_divergence(scores, target, reduction="none").min() >= 0
    assert not any(part.any() for part in cyact.kl_divergence_and_gradient(target, target))


def test_a_teacher_keeps_the_digits_that_the_scores_dtype_lacks():
    divergence = cyact.kl_divergence(np.float32([0, 0]), [1e4, 1e4 + 1e-4])
    assert divergence.dtype == np.float32 and divergence == pytest.approx(1e-8 / 8, rel=1e-6)


@pytest.mark.parametrize("classes", [3, 70, 70_000])
def test_classes_that_are_ruled_out_and_rows_that_are_spoilt(rng, classes, precision):
    scores, target = normal(rng, (2, 7, classes), precision)
    scores[[0, 2], -1] = target[[0, 1], -1] = -INF
    scores[3, 0], target[4, 0], scores[5, 0], target[6] = np.nan, np.nan, INF, -INF
    target[3, 1] = scores[4, 1] = -INF
    values, gradient, hessian = computed("kl_divergence", scores, target)
    assert values[0] == pytest.approx(cyact.kl_divergence(scores[0, :-1], target[0, :-1]), rel=1e-5)
    assert np.isfinite(values[1]) and values[2] == INF and np.isfinite(gradient[:3]).all()
    assert all(np.isnan(part[3:]).all() for part in (values, gradient, hessian))


def torch_losses(torch):
    functional = torch.nn.functional

    def focal_loss(a, y, gamma, alpha):
        miss = 1 - (y * a.sigmoid() + (1 - y) * (-a).sigmoid())
        log_loss = functional.binary_cross_entropy_with_logits(a, y, reduction="none")
        return (alpha * y + (1 - alpha) * (1 - y)) * miss**gamma * log_loss

    def kl_divergence(a, y, temperature):
        log_p, log_t = ((each / temperature).log_softmax(-1) for each in (a, y))
        return functional.kl_div(log_p, log_t, reduction="none", log_target=True).sum(-1)

    return {
        "huber_loss": lambda a, y, delta: functional.huber_loss(a, y, "none", delta),
        "quantile_loss": lambda a, y, quantile: (y - a) * (quantile - (a > y).double()),
        "poisson_loss": lambda a, y: functional.poisson_nll_loss(a, y, reduction="none"),
        "focal_loss": focal_loss,
        "kl_divergence": kl_divergence,
    }


@pytest.mark.parametrize(
    ("loss", "options"),
    [
        ("huber_loss", {"delta": 1.7}),
        ("quantile_loss", {"quantile": 0.9}),
        ("poisson_loss", {}),
        *(("focal_loss", {"gamma": gamma, "alpha": 0.25}) for gamma in (0.5, 2, 3.3)),
        ("kl_divergence", {"temperature": 2.5}),
    ],
    ids=str,
)
def test_agrees_with_autograd(rng, loss, options):
    torch = pytest.importorskip("torch")
    scores, target = normal(rng, (5, 8), spread=2), rng.random((5, 8))
    target[:2] = target[:2] > 0.5

    def values(a):
        return torch_losses(torch)[loss](a, torch.tensor(target), **options)

    a, calculus = torch.tensor(scores), torch.autograd.functional
    gradient = calculus.jacobian(lambda a: values(a).sum(), a)
    hessian = calculus.hessian(lambda a: values(a).sum(), a).reshape(40, 40).diag().reshape(5, 8)
    expected = values(a), gradient, hessian
    for ours, theirs in zip(computed(loss, scores, target, **options), expected, strict=True):
        assert_allclose(ours, theirs.numpy(), rtol=1e-12, atol=1e-14)

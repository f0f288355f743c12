"""The losses, with their gradients and Hessians."""

import numpy as np
import pytest
from catalogue import LOSSES
from drawing import ONE_AXIS, normal, pick
from problems import ELEMENT_LOSSES, ROW_LOSSES, draw_problem, suited
from support import assert_close, assert_is_gradient, assert_same_bits, wide

import cyact
from cyact import reference

INF, NAN = np.inf, np.nan
REDUCTIONS = ["mean", "sum", "none"]
every_loss = pytest.mark.parametrize("loss", LOSSES)
every_path = pytest.mark.parametrize(
    ("classes", "axis"), [(3, 1), (70, 1), (5000, 1), (70_000, 1), (3, 0), (5000, 0)]
)


def functions(module, loss):
    return [getattr(module, loss + s) for s in ("", "_and_gradient", "_gradient_and_hessian")]


def everything(module, loss, scores, target, reduction="mean", **options):
    """All five results of the loss's three functions."""
    alone, and_gradient, gradient_and_hessian = functions(module, loss)
    return (
        alone(scores, target, reduction=reduction, **options),
        *and_gradient(scores, target, reduction=reduction, **options),
        *gradient_and_hessian(scores, target, **options),
    )


def check(loss, scores, target, reduction="mean", cancels=4, ulps=64, **options):
    """Compares all five results with the reference's, and returns them."""
    results = everything(cyact, loss, scores, target, reduction, **options)
    _, and_gradient, gradient_and_hessian = functions(reference, loss)
    value, gradient = and_gradient(scores, target, reduction=reduction, **options)
    summed, hessian = gradient_and_hessian(scores, target, **options)
    # A gradient is a difference, of terms that are about as large as the Hessian.
    mean_size, summed_size = (np.abs(wide(g))[np.isfinite(g)].sum() for g in (gradient, summed))
    terms = cancels * np.abs(wide(hessian))
    # These losses, or their derivatives, are themselves differences that pass through 0.
    crosses = loss in ("poisson_loss", "focal_loss", "kl_divergence")
    assert_close(results[:2], (value, value), ulps, scale=crosses)
    terms += crosses
    assert_close(results[2], gradient, ulps, scale=terms * mean_size / (summed_size or 1))
    assert_close(results[3], summed, ulps, scale=terms)
    assert_close(results[4], hessian, ulps, scale=loss == "focal_loss")
    return results


@every_loss
@pytest.mark.parametrize("geometry", ONE_AXIS)
def test_agrees_with_the_reference(rng, loss, geometry, dtype):
    for _ in range(6 if loss == "cross_entropy" else 2):
        scores, target, options = draw_problem(rng, loss, *ONE_AXIS[geometry](rng), dtype)
        check(loss, scores, target, pick(rng, *REDUCTIONS), **options)


@every_loss
def test_every_short_length(rng, loss, precision):
    for length in range(1, 70):
        scores, target, options = draw_problem(rng, loss, (19, length), -1, precision)
        check(loss, scores, target, pick(rng, *REDUCTIONS), **options)


@every_loss
@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_gradient_agrees_with_finite_differences(rng, loss, reduction):
    alone, and_gradient, _ = functions(cyact, loss)
    for _ in range(12):
        scores, target, options = draw_problem(rng, loss, (3, 4, 2), pick(rng, 0, 1, 2))
        options |= {"target": target, "reduction": reduction}
        _, gradient = and_gradient(scores, **options)
        assert_is_gradient(gradient / 100, lambda a, o=options: alone(a, **o).sum() / 100, scores)


@every_loss
def test_hessian_agrees_with_finite_differences(rng, loss):
    function = getattr(cyact, f"{loss}_gradient_and_hessian")
    for _ in range(12):
        scores, target, options = draw_problem(rng, loss, (3, 4, 2), pick(rng, 0, 1, 2))
        _, hessian = function(scores, target, **options)
        for index in np.ndindex(scores.shape):
            step = np.zeros(scores.shape)
            step[index] = 1e-5
            above, below = (function(scores + s, target, **options)[0] for s in (step, -step))
            assert hessian[index] == pytest.approx((above - below)[index] / 2e-5, abs=1e-6)


@pytest.mark.parametrize("size", [3, 64, 1000, 70_000])
def test_a_mean_of_the_largest_losses_does_not_overflow(size):
    scores = np.full(size, 3e38, np.float32)
    assert cyact.logistic_loss(scores, np.zeros_like(scores)) == scores[0]


def test_the_mean_divides_by_the_total_weight(rng):
    scores, labels = normal(rng, (4, 3)), np.array([2, -100, 0, 1])
    options = {"sample_weight": [1, 9, 2, 0.5], "class_weight": [3, 5, 7], "label_smoothing": 0.2}
    total = cyact.cross_entropy(scores, labels, reduction="sum", **options)
    assert cyact.cross_entropy(scores, labels, **options) == pytest.approx(total / (7 + 6 + 2.5))

    options = {"target": np.eye(4, 3), "sample_weight": [1, 9, 2, 0.5], "positive_weight": 10}
    total = cyact.logistic_loss(scores, reduction="sum", **options)
    assert cyact.logistic_loss(scores, **options) == pytest.approx(total / (3 * 12.5))


@pytest.mark.parametrize("kind", [np.float16, np.float32, bool])
def test_a_narrow_target_does_not_round_the_total_weight(rng, kind):
    weights = {"class_weight": rng.random(3), "sample_weight": rng.random(3)}
    check("cross_entropy", normal(rng, (3, 3)), np.eye(3, dtype=kind), **weights)


@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_labels_and_their_one_hot_rows_give_the_same_result(rng, reduction):
    scores, labels = normal(rng, (40, 5)), rng.integers(5, size=40)
    options = {"class_weight": rng.random(5), "sample_weight": rng.random(40)}
    for smoothing in (0, 0.1):
        options["label_smoothing"] = smoothing
        results = [
            everything(cyact, "cross_entropy", scores, target, reduction, **options)
            for target in (labels, np.eye(5)[labels])
        ]
        assert_close(*results, scale=0.01)


@pytest.mark.parametrize("kind", [*"?bBhHiIlLqQefd", ">i4", ">f8"])
def test_labels_of_any_dtype(rng, kind):
    scores, labels = normal(rng, (300, 2), np.float32), rng.integers(2, size=300)
    results = [everything(cyact, "cross_entropy", scores, y) for y in (labels.astype(kind), labels)]
    assert_same_bits(*results)


def test_an_unsigned_label_is_never_the_negative_ignore_index(rng):
    check("cross_entropy", normal(rng, (2, 256)), np.uint8([156, 255]), "none")
    check("cross_entropy", normal(rng, (2, 3)), np.uint8([1, 255]), "none", ignore_index=255)


@pytest.mark.parametrize("loss", ELEMENT_LOSSES)
@pytest.mark.parametrize("scores_shape", [(6,), (6, 1)], ids=str)
@pytest.mark.parametrize("other_shape", [(6,), (6, 1)], ids=str)
def test_a_column_and_a_vector_are_the_same_samples(rng, loss, scores_shape, other_shape):
    scores = normal(rng, scores_shape)
    target, weight = rng.random((2, *other_shape))
    results = check(loss, scores, target, "none", sample_weight=weight)
    assert {result.shape for result in results} == {scores_shape}


def test_cross_entropy_takes_columns_of_labels_and_weights(rng):
    labels, weight = rng.integers(3, size=(6, 1)), rng.random((6, 1))
    values, *_ = check("cross_entropy", normal(rng, (6, 3)), labels, "none", sample_weight=weight)
    assert values.shape == (6,)


@every_loss
def test_a_vector_of_weights_goes_along_the_first_axis(rng, loss):
    scores = normal(rng, (3, 3, 3))
    target = np.zeros((3, 3) if loss == "cross_entropy" else (3, 3, 3))
    values = getattr(cyact, loss)(scores, target, sample_weight=[0, 1, 0], reduction="none")
    assert values[1].all() and not values[[0, 2]].any()


def test_one_row_and_one_class():
    for target in (1, [1], [0, 1, 0], [0.2, 0.3, 0.5000001]):
        values, *_ = check("cross_entropy", [1.0, 2.0, 4.0], target, "none")
        assert type(values) is np.float64
    for target in ([0, 0], [[0], [0]], [[0.0], [-100.0]]):
        results = everything(cyact, "cross_entropy", [[3.0], [-2.0]], target)
        assert not any(result.any() for result in results)


@pytest.mark.parametrize(
    ("loss", "target", "options"),
    [
        *((loss, suited(loss, np.eye(2)), {"sample_weight": [0, 0]}) for loss in LOSSES),
        ("cross_entropy", [-100, -100], {}),
        ("cross_entropy", [0, 0], {"class_weight": [0, 1]}),
        ("cross_entropy", [0, 0], {"class_weight": [0, 1], "label_smoothing": 0.1}),
    ],
)
def test_with_no_weight_at_all_the_mean_is_zero(loss, target, options):
    alone, and_gradient, _ = functions(cyact, loss)
    for scores in ([[1, 2], [3, 5]], [[1, NAN], [INF, -INF]]):
        value, gradient = and_gradient(scores, target, **options)
        assert alone(scores, target, **options) == value == 0 and (gradient == 0).all()


@every_loss
@every_path
def test_a_zero_weight_silences_any_score(rng, loss, classes, axis, precision):
    scores = normal(rng, (5, classes), precision)
    scores[1], scores[2], scores[3, -1] = NAN, -INF, INF
    target, weight = np.eye(5, classes), np.array([1, 0, 0, 0, 2])
    if axis == 0:
        scores, target = scores.T.copy(), target.T.copy()
    if loss == "cross_entropy":
        labels = target.argmax(axis)
        ignored = np.where(weight, labels, -100)
        cases = [(target, weight), (labels, weight), (ignored, None), (ignored, weight + 1)]
        options = {"axis": axis, "label_smoothing": pick(rng, 0, 0.1)}
    elif loss in ROW_LOSSES:
        cases, options = [(suited(loss, target), weight)], {"axis": axis}
    else:
        cases, options = (
            [(target, np.broadcast_to(weight, scores.shape) if axis == 0 else weight)],
            {},
        )
    for y, w in cases:
        results = check(loss, scores, y, sample_weight=w, **options)
        assert all(np.isfinite(result).all() for result in results)


@every_path
def test_minus_inf_costs_nothing_where_the_target_is_zero(rng, classes, axis, precision):
    scores, target = normal(rng, (3, classes), precision), np.zeros((3, classes))
    scores[:, 1], target[:, 0], target[:, 2] = -INF, 0.25, 0.75
    if axis == 0:
        scores, target = scores.T.copy(), target.T.copy()
    without_class_1 = {"class_weight": np.arange(classes) != 1, "label_smoothing": 0.1}
    for y, options in [([0, 2, 0], {}), (target, {}), ([0, 1, 2], without_class_1)]:
        results = check("cross_entropy", scores, y, axis=axis, **options)
        assert all(np.isfinite(result).all() for result in results)
    for y, options in [([0, 1, 0], {}), ([0, 2, 0], {"label_smoothing": 0.1})]:
        value, _, gradient, *_ = check("cross_entropy", scores, y, axis=axis, **options)
        assert value == INF and np.isfinite(gradient).all()


@every_path
def test_a_row_that_is_not_finite_spoils_only_itself(rng, classes, axis, precision):
    scores = normal(rng, (5, classes), precision)
    scores[1, -1], scores[2, -1], scores[3] = NAN, INF, -INF
    scores = scores if axis else scores.T.copy()
    values, *_ = check("cross_entropy", scores, [0] * 5, "none", axis=axis)
    assert np.isnan(values).tolist() == [False, True, True, True, False]


@pytest.mark.parametrize("loss", ELEMENT_LOSSES)
def test_infinite_and_nan_scores_element_by_element(loss, dtype):
    scores, target = np.meshgrid([-INF, -800, 0, 800, INF, NAN], [0, 0.25, 1])
    others = {"logistic_loss": {"positive_weight": 3}, "focal_loss": {"gamma": 0.5, "alpha": 1}}
    for options in {}, others.get(loss, {}):
        check(loss, scores.astype(dtype), target, "none", **options)


def test_a_positive_weight_of_zero_silences_the_positives():
    results = everything(cyact, "logistic_loss", [-INF, NAN], [1, 1], "none", positive_weight=0)
    assert all((result == 0).all() for result in results)


def test_a_confident_logistic_answer_keeps_its_digits(precision):
    margins = np.linspace(5, 80, 40, dtype=precision)
    scores = np.concatenate([margins, -margins])
    for weight in (1, 3):
        results = check("logistic_loss", scores, scores > 0, "none", 0, 8, positive_weight=weight)
        assert all(result.all() for result in results)


@every_path
def test_a_confident_class_keeps_its_digits(rng, classes, axis, precision):
    scores, labels = rng.random((4, classes)).astype(precision), rng.integers(classes, size=4)
    scores[range(4), labels] = 20, 30, 50, 70
    one_hot = labels[:, None] == np.arange(classes)
    if axis == 0:
        scores, one_hot = scores.T.copy(), one_hot.T.copy()
    for target in (labels, one_hot):
        for weight in (None, 1 + rng.random(classes)):
            options = {"axis": axis, "class_weight": weight}
            results = check("cross_entropy", scores, target, "none", 0, 100, **options)
            assert all(result.all() for result in results)


def test_nothing_is_clipped(precision):
    scores = np.array([[-1e30, 1e30]], precision)
    assert cyact.cross_entropy(scores, [0]) == 2 * scores[0, 1]
    assert cyact.logistic_loss(scores, [[1, 0]]) == scores[0, 1]


@every_loss
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"], indirect=True)
def test_the_gradient_of_a_mean_survives_half_precision(loss, dtype):
    scores = np.full((100_000, 2), [2**-10, -10], dtype)
    _, gradient = functions(cyact, loss)[1](scores, suited(loss, np.full(scores.shape, [1, 0])))
    assert gradient.dtype == np.float32 and gradient.all()

"""Mistakes in a loss's arguments: each is named, and found before anything is written."""

import re

import numpy as np
import pytest
from catalogue import LOSS_FUNCTIONS, LOSSES, arguments
from problems import ELEMENT_LOSSES, PROBABILITY_LOSSES

import cyact

INF, NAN = np.inf, np.nan
every_loss = pytest.mark.parametrize("loss", LOSSES)


def assert_refused(loss, shape, target, *mentions, error=ValueError, **options):
    """All three functions raise an error that mentions these things, and `out` keeps its values."""
    scores, out = np.zeros(shape, np.float32), np.full(shape, 7, np.float32)
    for suffix, extra in [("", {}), ("_and_gradient", {"out": out}), ("_gradient_and_hessian", {})]:
        with pytest.raises(error) as raised:
            getattr(cyact, loss + suffix)(scores, target, **options, **extra)
        for mention in mentions:
            raised.match(re.escape(str(mention)))
    assert (out == 7).all()


def ending_in(value, shape, dtype=None):
    """Zeros, but for the very last entry: a check made on the way would come too late."""
    array = np.zeros(shape, dtype or np.asarray(value).dtype)
    array.flat[-1] = value
    return array


@pytest.mark.parametrize("loss", ELEMENT_LOSSES)
@pytest.mark.parametrize(
    ("shape", "target_shape"),
    [
        ((4, 3), (3,)),
        ((4, 3), (4,)),
        ((4, 3), (4, 1)),
        ((4, 3), (1, 3)),
        ((4, 3), (3, 4)),
        ((4, 3), (12,)),
        ((4,), ()),
        ((4,), (1,)),
        ((4,), (4, 4)),
        ((4, 1), (1, 4)),
    ],
    ids=str,
)
def test_targets_are_never_broadcast(loss, shape, target_shape):
    assert_refused(loss, shape, np.zeros(target_shape), shape, target_shape)


@pytest.mark.parametrize("target_shape", [(), (1,), (3,), (5,), (1, 3), (3, 4), (4, 2), (4, 3, 1)])
def test_a_target_is_either_labels_or_probabilities(target_shape):
    assert_refused("cross_entropy", (4, 3), np.zeros(target_shape, int), (4, 3), target_shape)


@pytest.mark.parametrize(
    "label",
    [
        *(5, -1, -99, 2**31, 2**32, 2**63 - 1, -(2**63), 2**32 - 100),
        *(np.int8(-128), np.uint8(156), np.int32(5), np.uint64(2**64 - 100), np.uint64(2**63)),
    ],
    ids=repr,
)
@pytest.mark.parametrize("rows", [38, 70_001])
def test_a_label_out_of_range_is_shown_with_its_position(label, rows):
    assert_refused("cross_entropy", (rows, 5), ending_in(label, rows), label, rows - 1)


def test_a_bad_labels_position_is_its_index_in_any_layout():
    labels = np.zeros((20, 30), int, order="F")
    labels[13, 27] = 9
    assert_refused("cross_entropy", (20, 5, 30), labels, 9, "13, 27", axis=1)


def test_only_the_chosen_ignore_index_is_ignored():
    assert_refused("cross_entropy", (2, 5), [-1, -100], -100, ignore_index=-1)


def test_a_bad_label_is_refused_even_if_it_has_no_weight():
    assert_refused("cross_entropy", (2, 5), [0, 9], 9, sample_weight=[1, 0])


def test_no_label_fits_no_classes():
    assert_refused("cross_entropy", (2, 0), [0, 0], 0)


@pytest.mark.parametrize("label", [1.5, -0.5, NAN, INF, -INF, 5.0, 60000.0])
@pytest.mark.parametrize("kind", [np.float16, np.float32, np.float64])
def test_a_float_label_must_be_a_class(label, kind):
    assert_refused("cross_entropy", (38, 5), ending_in(label, 38, kind), 37)


@pytest.mark.parametrize("label", [1 + 1e-12, 1e300])
def test_a_float64_label_is_not_rounded_to_the_scores_precision(label):
    assert_refused("cross_entropy", (38, 5), ending_in(label, 38), 37)


@pytest.mark.parametrize(
    ("shape", "target"),
    [((3, 1), [0, 1, 1]), ((3, 1), [[0], [1], [0]]), ((3, 1), [[1.0]] * 3), ((4,), [0, 1, 1, 0])],
)
def test_binary_data_is_pointed_to_the_logistic_loss(shape, target):
    assert_refused("cross_entropy", shape, target, "logistic_loss")


@pytest.mark.parametrize("loss", PROBABILITY_LOSSES)
@pytest.mark.parametrize(
    "value", [1.5, -0.25, 1.00001, NAN, INF, 2, np.float16(1.5), np.uint8(255)]
)
@pytest.mark.parametrize("shape", [(4, 3), (30_000, 7)], ids=str)
def test_a_target_outside_zero_to_one(loss, value, shape):
    assert_refused(loss, shape, ending_in(value, shape), "target", value)


def test_the_hint_about_signs_is_for_targets_that_look_like_signs():
    for target, hinted in [([1, -1, -1, 1], True), ([0, 0.5, 2, 7], False)]:
        with pytest.raises(ValueError, match="target") as error:
            cyact.logistic_loss(np.zeros(4), target)
        assert bool(re.search("±1|[-−]1 (and|or) \\+?1", str(error.value))) == hinted


def test_probabilities_that_look_like_labels():
    assert_refused("cross_entropy", (2, 3), [[0, 2, 1], [2, 2, 0]], "label")


@pytest.mark.parametrize("smoothing", [-0.1, 1.1, NAN, INF])
def test_label_smoothing_outside_zero_to_one(smoothing):
    assert_refused("cross_entropy", (2, 3), [0, 1], "label_smoothing", label_smoothing=smoothing)


WEIGHTS = [
    *((loss, "sample_weight", 3000) for loss in LOSSES),
    ("logistic_loss", "positive_weight", 20),
    ("cross_entropy", "class_weight", 20),
]


@pytest.mark.parametrize(("loss", "option", "length"), WEIGHTS)
def test_a_bad_weight(loss, option, length):
    shape = (3000, 20)
    negative = () if option == "sample_weight" else (-1, -0.5, np.float32(-2.5))
    for value in (NAN, INF, -INF, *negative):
        weights = ending_in(value, length)
        assert_refused(loss, shape, np.zeros(shape), option, value, **{option: weights})
    for wrong in [(length + 1,), (3020 - length,), (2, length)]:
        assert_refused(loss, shape, np.zeros(shape), option, wrong, **{option: np.ones(wrong)})
    text = np.full(length, "1")
    assert_refused(loss, shape, np.zeros(shape), option, error=TypeError, **{option: text})


@every_loss
def test_a_mean_points_negative_weights_to_the_sum(loss):
    with pytest.raises(ValueError, match=r'sample_weight.*-2 at index 1.*"sum"'):
        getattr(cyact, loss)(np.zeros((2, 2)), np.zeros((2, 2)), sample_weight=[1, -2])


@pytest.mark.parametrize("loss", PROBABILITY_LOSSES)
def test_only_a_target_with_no_weight_is_excused(loss):
    target = np.array([[NAN, 0], [0, 1], [NAN, 0]])
    assert_refused(loss, (3, 2), target, "nan", (2, 0), sample_weight=[0, 1, 1])
    assert_refused("cross_entropy", (3, 2), target[:, 0], "nan at index 2", sample_weight=[0, 1, 1])


@pytest.mark.parametrize("weight", [-1, NAN])
def test_a_bad_scalar_positive_weight(weight):
    assert_refused("logistic_loss", 2, [0, 1], "positive_weight", positive_weight=weight)


def test_a_bad_class_axis_or_ignore_index():
    assert_refused("cross_entropy", (2, 3), [0, 1], "axis", error=np.exceptions.AxisError, axis=2)
    for option, value in [("axis", 1.0), ("ignore_index", 1.5), ("ignore_index", "pad")]:
        assert_refused("cross_entropy", (2, 3), [0, 1], option, error=TypeError, **{option: value})


@pytest.mark.parametrize("name", [n for n in LOSS_FUNCTIONS if not n.endswith("hessian")])
@pytest.mark.parametrize("reduction", ["average", None])
def test_an_unknown_reduction(rng, name, reduction):
    with pytest.raises((TypeError, ValueError), match="reduction") as error:
        getattr(cyact, name)(**arguments(rng, name), reduction=reduction)
    assert all(word in str(error.value) for word in (str(reduction), "mean", "sum", "none"))


def test_a_vector_of_positive_weights_on_a_vector_of_scores():
    assert_refused("logistic_loss", 4, np.ones(4), "(2,)", "to (4,)", positive_weight=[1, 2])
    each = cyact.logistic_loss([0, 0], [1, 1], positive_weight=[1, 2], reduction="none")
    np.testing.assert_allclose(each, np.log([2, 4]))


@pytest.mark.parametrize("value", [-1, -1e-30, NAN, INF, np.int8(-3), np.float16(-0.5)])
@pytest.mark.parametrize("shape", [(4, 3), (30_000, 7)], ids=str)
def test_a_count_is_finite_and_not_negative(value, shape):
    last = tuple(length - 1 for length in shape)
    assert_refused("poisson_loss", shape, ending_in(value, shape), "target", value, last)


def test_a_bad_target_is_found_at_every_position(precision):
    for position in range(150):
        for value in (NAN, -1):
            target = np.where(np.arange(150) == position, value, 1).astype(precision)
            with pytest.raises(ValueError, match=f"index {position}$"):
                cyact.poisson_loss(np.zeros(150), target)


@pytest.mark.parametrize(
    ("loss", "option", "values"),
    [
        ("huber_loss", "delta", [0, -1, 1e39, 1e-50]),
        ("quantile_loss", "quantile", [-0.1, 1 + 1e-12, 90]),
        ("focal_loss", "gamma", [-0.5, 1e39]),
        ("focal_loss", "alpha", [-1, 1.5]),
        ("kl_divergence", "temperature", [0, -2]),
    ],
)
def test_a_parameter_outside_its_domain(loss, option, values):
    target = np.zeros((2, 3))
    for value in (*values, NAN, INF):
        assert_refused(loss, (2, 3), target, option, value, **{option: value})
    for value in ("1", [0.5, 0.5], *[None] * (option != "alpha")):
        assert_refused(loss, (2, 3), target, option, error=TypeError, **{option: value})


@pytest.mark.parametrize("axis", [0, 1])
def test_a_teachers_probabilities_are_pointed_to_cross_entropy(rng, axis, dtype):
    target = cyact.softmax(rng.normal(size=(9, 70)).astype(dtype), axis)
    assert_refused("kl_divergence", (9, 70), target, "raw scores", "cross_entropy", axis=axis)
    assert_refused("kl_divergence", (3, 3), np.eye(3, dtype=bool), "cross_entropy", axis=axis)
    target[-1, -1] += 0.25  # One other row shows that they are scores.
    assert cyact.kl_divergence(np.zeros((9, 70)), target, axis=axis) > 0


@pytest.mark.parametrize("target_shape", [(), (4,), (3,), (4, 1), (3, 4)], ids=str)
def test_a_teacher_has_the_shape_of_the_scores(target_shape):
    assert_refused("kl_divergence", (4, 3), np.zeros(target_shape), (4, 3), target_shape)

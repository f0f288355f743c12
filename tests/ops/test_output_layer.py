"""output_gradients and output_loss: a linear layer and its loss, forward and backward."""

import signal
import time

import numpy as np
import pytest
from catalogue import LOSSES
from drawing import any_layout, normal, pick
from problems import ELEMENT_LOSSES, draw_problem, suited
from support import assert_close, assert_is_gradient, assert_same_bits, extra_bytes, parts, wide

import cyact
from cyact import reference

every_loss = pytest.mark.parametrize("loss", LOSSES)


def draw_layer(rng, loss, samples, features, outputs, dtype=np.float64):
    """Arguments for output_gradients, by name."""
    _, target, options = draw_problem(rng, loss, (*samples, outputs))
    options.pop("axis", None)
    options["sample_weight"] = pick(rng, None, rng.random(samples), rng.random(samples[:1]))
    return options | {
        "hidden": any_layout(rng, normal(rng, (*samples, features), dtype, spread=1)),
        "weights": any_layout(rng, normal(rng, (outputs, features), dtype, features**-0.5)),
        "bias": pick(rng, None, normal(rng, outputs, dtype, spread=1)),
        "target": target,
        "loss": loss,
    }


def check(**layer):
    result, expected = cyact.output_gradients(**layer), reference.output_gradients(**layer)
    assert (result.bias is None) == (layer.get("bias") is None)
    for actual, wanted in zip(parts(result), parts(expected), strict=True):
        assert_close(actual, wanted, ulps=256, scale=np.abs(wide(wanted)).max(initial=0))
    assert_same_bits(cyact.output_loss(**layer), result.loss)
    return result


@every_loss
@pytest.mark.parametrize("samples", [(), (1,), (33,), (3, 5), (2, 1, 4)], ids=str)
def test_agrees_with_the_reference(rng, loss, samples, dtype):
    for reduction in ("mean", "sum", "none"):
        layer = draw_layer(rng, loss, samples, pick(rng, 1, 7, 64), pick(rng, 2, 10, 130), dtype)
        check(**layer, reduction=reduction)


@every_loss
@pytest.mark.parametrize(("samples", "outputs"), [((1100,), 1000), ((3, 700), 500)], ids=str)
def test_samples_in_many_chunks_give_what_each_part_gives_alone(rng, loss, samples, outputs):
    hidden, weights = normal(rng, (*samples, 4), spread=1), normal(rng, (outputs, 4), spread=0.5)
    options = {"loss": loss, "bias": normal(rng, outputs, spread=1)}
    weight = rng.random(samples)
    if loss == "cross_entropy":
        target = rng.integers(outputs, size=samples)
        target.flat[: target.size * 2 // 3] = -100  # A whole chunk then has no weight.
        options |= {"class_weight": rng.random(outputs), "label_smoothing": 0.1}
        total = np.vdot(weight * (target >= 0), options["class_weight"][target])
    else:
        target, total = rng.integers(2, size=(*samples, outputs), dtype=bool), weight.sum()
    whole = cyact.output_gradients(hidden, weights, target, sample_weight=weight, **options)

    flat = [a.reshape(weight.size, *a.shape[len(samples) :]) for a in (hidden, target, weight)]
    pieces = [
        cyact.output_gradients(h, weights, y, sample_weight=w, reduction="sum", **options)
        for h, y, w in zip(*(np.array_split(a, 20) for a in flat), strict=True)
    ]
    *summed, for_hidden = zip(*pieces, strict=True)
    expected = [*map(sum, summed), np.concatenate(for_hidden).reshape(hidden.shape)]
    for actual, wanted in zip(whole, expected, strict=True):
        assert_close(actual, wanted / total, scale=np.abs(actual).max())


@pytest.mark.parametrize(
    ("loss", "unit", "factor"),
    [
        ("squared_error", "linear", 2),
        ("logistic_loss", "sigmoid", 1),
        ("cross_entropy", "softmax", 1),
    ],
)
def test_one_sample_gives_the_textbook_formulas(rng, loss, unit, factor):
    h, w, b, y = normal(rng, 4), normal(rng, (3, 4), spread=0.3), normal(rng, 3), np.eye(3)[1]
    delta = factor * (getattr(reference, unit)(w @ h + b) - y)
    _, for_w, for_b, for_h = cyact.output_gradients(h, w, y, loss=loss, bias=b)
    assert_close((for_w, for_b, for_h), (np.outer(delta, h), delta, w.T @ delta), scale=1)


@pytest.mark.parametrize(
    ("samples", "features", "outputs"),
    [((5,), 300, 9001), ((3, 1500), 300, 7), ((700, 2, 3), 300, 7), ((1100,), 1100, 1001)],
    ids=str,
)
@pytest.mark.parametrize("dtype", ["float16", "float32"], indirect=True)
def test_large_inputs_that_are_converted_or_gathered_in_blocks(
    rng, samples, features, outputs, dtype
):
    layer = draw_layer(rng, "cross_entropy", samples, features, outputs, dtype)
    check(**layer | {"hidden": np.flip(layer["hidden"], -2)})


def test_the_defaults_are_a_mean_cross_entropy_with_no_bias(rng):
    hidden, weights, labels = normal(rng, (6, 4)), normal(rng, (3, 4)), rng.integers(3, size=6)
    result = cyact.output_gradients(hidden, weights, labels)
    assert result._fields == ("loss", "weights", "bias", "hidden") and result.bias is None
    assert_close(result.loss, cyact.cross_entropy(hidden @ weights.T, labels))


@every_loss
@pytest.mark.parametrize("activation", ["tanh", "gelu", "leaky_relu"])
def test_a_two_layer_network_agrees_with_finite_differences(rng, loss, activation):
    layer = draw_layer(rng, loss, (6,), 5, 3)
    x, f = normal(rng, (6, 4), spread=1), getattr(cyact, activation)
    start = {"w1": normal(rng, (5, 4), spread=0.5), "b1": normal(rng, 5, spread=0.5)}
    start |= {"w2": layer["weights"], "b2": normal(rng, 3)}

    def forward(w1, b1, w2, b2):
        return cyact.output_gradients(
            **layer | {"hidden": f(x @ w1.T + b1), "weights": w2, "bias": b2}
        )

    top = forward(**start)
    delta = getattr(cyact, f"{activation}_backward")(x @ start["w1"].T + start["b1"], top.hidden)
    gradients = {"w1": delta.T @ x, "b1": delta.sum(0), "w2": top.weights, "b2": top.bias}
    for name, gradient in gradients.items():
        assert_is_gradient(gradient, lambda p, n=name: forward(**start | {n: p}).loss, start[name])


@pytest.mark.parametrize("loss", ELEMENT_LOSSES)
def test_one_output_takes_a_vector_or_a_column_of_targets(rng, loss):
    layer = {"hidden": normal(rng, (6, 4)), "weights": normal(rng, (1, 4)), "loss": loss}
    target = rng.random(6)
    assert_same_bits(check(**layer, target=target), check(**layer, target=target[:, None]))
    check(**layer | {"hidden": layer["hidden"][0]}, target=0.5)


def test_weights_stored_the_other_way_round_get_their_gradient_that_way(rng):
    stored = normal(rng, (4, 3))
    result = check(hidden=normal(rng, (6, 4)), weights=stored.T, target=rng.integers(3, size=6))
    assert result.weights.T.flags.c_contiguous


def test_lists_integers_and_mixed_precisions(rng):
    check(hidden=[[1, 2], [0, -1]], weights=[[1, 0], [0, 1], [1, 1]], target=[2, 0], bias=[0, 1, 0])
    hidden, weights = normal(rng, (2, 4), np.float32), normal(rng, (3, 4))
    assert check(hidden=hidden, weights=weights, target=[2, 0]).weights.dtype == np.float64


@every_loss
def test_no_samples_or_no_weight_gives_zeros(rng, loss):
    layer = {"weights": normal(rng, (3, 4)), "bias": normal(rng, 3), "loss": loss}
    for n, weight in [(0, None), (2, [0, 0])]:
        target = suited(loss, np.eye(n, 3))
        result = check(hidden=np.ones((n, 4)), target=target, sample_weight=weight, **layer)
        assert not any(part.any() for part in result)


def test_inputs_are_left_unchanged(rng):
    given = [normal(rng, (6, 4)), normal(rng, (3, 4)), rng.random((6, 3)), normal(rng, 3)]
    copies = tuple(a.copy() for a in given)
    cyact.output_gradients(*given[:3], bias=given[3])
    assert_same_bits(tuple(given), copies)


def test_overflow_in_the_products_is_silent():
    hidden, weights = np.full((2, 4), 1e30, np.float32), np.full((3, 4), 1e30, np.float32)
    with np.errstate(all="raise"):
        assert np.isnan(cyact.output_gradients(hidden, weights, [0, 1], bias=[1e300, 0, 0]).loss)


@every_loss
def test_a_sample_with_no_weight_may_hold_anything(rng, loss):
    hidden = np.array([[1, 2], [np.nan, 0], [np.inf, -np.inf]])
    layer = {"hidden": hidden, "weights": normal(rng, (3, 2)), "bias": np.zeros(3), "loss": loss}
    results = [check(**layer, target=suited(loss, np.eye(3)), sample_weight=[1, 0, 0])]
    if loss == "cross_entropy":
        results.append(check(**layer, target=[0, -100, -100]))
    assert all(np.isfinite(part).all() for result in results for part in result)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"weights": np.ones((4, 3))}, ValueError, r"weights.*\(4, 3\)"),
        ({"weights": np.ones(4)}, ValueError, r"weights.*\(4,\)"),
        ({"weights": np.ones((3, 4), complex)}, TypeError, "weights.*complex"),
        ({"hidden": 1.0}, ValueError, "hidden"),
        ({"bias": np.ones(4)}, ValueError, r"bias.*\(4,\)"),
        ({"target": [0] * 5}, ValueError, r"target.*\(5,\)"),
        ({"target": [0] * 7}, ValueError, r"target.*\(7,\)"),
        ({"target": [0, 0, 0, 0, 0, 3]}, ValueError, "label"),
        ({"loss": "hinge"}, ValueError, "cross_entropy"),
        ({"loss": "squared_error"}, ValueError, r"target.*\(6,\)"),
        (
            {"loss": "squared_error", "hidden": [1], "weights": [[1]] * 6, "target": [[0] * 3] * 2},
            ValueError,
            "target",
        ),
        ({"reduction": "average"}, ValueError, "reduction"),
        ({"sample_weight": np.ones(7)}, ValueError, "sample_weight"),
        ({"positive_weight": 2}, TypeError, "positive_weight"),
        ({"loss": "huber_loss", "target": np.ones((6, 3)), "delta": 0}, ValueError, "delta"),
        ({"axis": 0}, (TypeError, ValueError), "axis"),
    ],
    ids=lambda value: str(list(value)) if isinstance(value, dict) else "",
)
def test_mistakes_are_named(change, error, message):
    layer = {"hidden": np.ones((6, 4)), "weights": np.ones((3, 4)), "target": [0] * 6}
    for function in cyact.output_gradients, cyact.output_loss:
        with pytest.raises(error, match=message):
            function(**layer | change)


@every_loss
@pytest.mark.parametrize("samples", [(150,), (3, 50)], ids=str)
@pytest.mark.parametrize("share", [0, 0.5])
def test_samples_that_are_left_out_change_no_result(rng, loss, samples, share):
    layer = draw_layer(rng, loss, samples, 96, 128, pick(rng, np.float32, np.float64))
    layer["sample_weight"] = rng.random(samples) * (rng.random(samples) < share)
    layer["hidden"] = np.where(layer["sample_weight"][..., None], layer["hidden"], np.nan)
    for reduction in ("mean", "none"):
        check(**layer, reduction=reduction)


@pytest.mark.parametrize("by_weight", [False, True])
@pytest.mark.parametrize(("name", "products"), [("output_loss", 1), ("output_gradients", 3)])
def test_ignored_samples_cost_no_products(rng, monkeypatch, name, products, by_weight):
    hidden, weights = normal(rng, (3, 3000, 32), spread=1), normal(rng, (300, 32), spread=0.2)
    labels, kept = rng.integers(300, size=(3, 3000)), rng.random((3, 3000)) < 0.5
    ignoring = {"sample_weight": kept} if by_weight else {"target": np.where(kept, labels, -100)}
    layer = {"hidden": hidden, "weights": weights, "target": labels} | ignoring
    check(**layer)
    work, matmul = [], np.matmul

    def counted(left, right, *out):
        work.append(left.size * right.shape[-1])
        return matmul(left, right, *out)

    monkeypatch.setattr(np, "matmul", counted)
    getattr(cyact, name)(**layer)
    assert 1 <= sum(work) / (kept.sum() * weights.size) <= products


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"], indirect=True)
@pytest.mark.parametrize("order", "CF")
def test_a_wide_layers_loss_from_blocks_of_classes(rng, dtype, order):
    hidden = normal(rng, (2, 130, 3), dtype, spread=1)
    weights = np.asarray(normal(rng, (100_001, 3), dtype, spread=1), order=order)
    labels = rng.choice([0, 2047, 2048, 5000, 100_000, 77, 7], (2, 130)).astype(
        pick(rng, "i4", "f4")
    )
    bias = np.where(np.arange(100_001) // 2048 == 3, -np.inf, 0)  # One block is ruled out.
    bias[5000] = 50  # The losses of this class are tiny.
    layer = {"hidden": hidden, "weights": weights, "target": labels, "ignore_index": 7}
    weighted = {"class_weight": rng.random(100_001), "sample_weight": rng.random((2, 130))}
    for options in {"bias": bias, "reduction": "none"}, weighted:
        expected = cyact.output_gradients(**layer, **options).loss
        assert_close(cyact.output_loss(**layer, **options), expected, ulps=128)


def test_output_loss_never_holds_all_the_scores():
    hidden, weights = np.zeros((1024, 2), np.float32), np.zeros((50_257, 2), np.float32)
    for smoothing in 0, 0.1:
        layer = hidden, weights, np.zeros(1024, int)
        assert extra_bytes(cyact.output_loss, *layer, label_smoothing=smoothing) <= 96 << 20


def test_a_bad_label_is_shown_at_its_place_in_the_whole_batch():
    labels = np.zeros(5000, int)
    labels[4321] = -7
    with pytest.raises(ValueError, match="4321"):
        cyact.output_gradients(np.ones((5000, 1), "f4"), np.ones((10_000, 1), "f4"), labels)


@pytest.mark.parametrize(
    ("samples", "features", "outputs"),
    [(10**5, 1, 1), (10**5, 3, 2), (10**6, 2, 10), (10**5, 80, 80)],
)
def test_sums_over_many_equal_samples_do_not_drift(samples, features, outputs):
    hidden = np.full((samples, features), 0.3, np.float32)
    result = cyact.output_gradients(
        hidden,
        np.zeros((outputs, features), np.float32),
        np.zeros((samples, outputs), bool),
        loss="logistic_loss",
        bias=np.zeros(outputs),
    )
    np.testing.assert_allclose(result.bias, 0.5, rtol=1e-6)
    np.testing.assert_allclose(result.weights, 0.15, rtol=1e-5)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="no interval timers here")
def test_ctrl_c_stops_it_within_a_chunk():
    hidden, labels = np.ones((10**6, 1), np.float32), np.zeros(10**6, int)
    weights, start = np.ones((50_000, 1), np.float32), time.process_time()
    previous = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.1)
    try:
        with pytest.raises(KeyboardInterrupt):
            cyact.output_gradients(hidden, weights, labels)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
    assert time.process_time() - start < 5  # All of its 3,000 chunks take ten times as long.

"""objective: by itself, and in XGBoost's and LightGBM's two interfaces."""

import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from catalogue import LOSSES
from numpy.testing import assert_allclose, assert_array_equal
from problems import ROW_LOSSES

import cyact

ROUNDS = 8


def derivatives(loss, scores, target, **options):
    return getattr(cyact, f"{loss}_gradient_and_hessian")(scores, target, **options)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("weighted", [False, True])
def test_both_orders_give_the_gradient_and_a_positive_curvature(rng, loss, weighted, precision):
    shape = (50, 3) if loss in ROW_LOSSES else (50,)
    scores = (rng.normal(size=shape) * rng.choice([1, 4, 25], shape)).astype(precision)
    scores.flat[0] = -800
    target = rng.normal(size=shape) if loss == "kl_divergence" else rng.integers(2, size=50)
    weights = rng.integers(3, size=50) if weighted else None
    data = SimpleNamespace(
        get_label=target.ravel, get_weight=lambda: weights if weighted else np.empty(0)
    )
    objective = pickle.loads(pickle.dumps(cyact.objective(loss)))
    gradient, curvature = objective(target, scores, weights)
    assert_array_equal(objective(scores, data), (gradient, curvature))
    assert_array_equal(gradient, derivatives(loss, scores, target, sample_weight=weights)[0])
    assert (curvature.astype(np.float32) > 0).all()


@pytest.mark.parametrize("loss", ["huber_loss", "quantile_loss"])
def test_a_constant_curvature_is_the_samples_weight(loss):
    scores, target = np.zeros((2, 2)), np.array([[0.5, 9], [0, -9]])
    assert (cyact.objective(loss)(target, scores)[1] == 1).all()
    assert_array_equal(cyact.objective(loss)(target, scores, [2, 3])[1], [[2, 2], [3, 3]])


def test_classes_scale_the_hessian(rng):
    scores, labels = rng.normal(size=(9, 5)), rng.integers(5, size=9)
    options = {"label_smoothing": 0.1, "class_weight": rng.random(5)}
    hessian = derivatives("cross_entropy", scores, labels, **options)[1]
    assert_allclose(cyact.objective("cross_entropy", **options)(labels, scores)[1], hessian * 5 / 4)


def test_a_focal_step_is_no_longer_than_a_logistic_one_that_is_wrong():
    scores, target = np.linspace(-12, 12, 99), np.ones(99)
    gradient, curvature = cyact.objective("focal_loss", gamma=3)(target, scores)
    hessian = derivatives("focal_loss", scores, target, gamma=3)[1]
    assert hessian.min() < 0
    assert (np.abs(gradient) / curvature * cyact.sigmoid_derivative(scores)).max() <= 1 + 1e-12
    assert_array_equal(curvature[40:70], hessian[40:70])


def test_a_pickle_names_only_the_public_function():
    saved = pickle.dumps(cyact.objective("focal_loss", gamma=1.5))
    assert b"_ops" not in saved
    assert repr(pickle.loads(saved)) == "cyact.objective('focal_loss', gamma=1.5)"


@pytest.mark.parametrize(
    ("loss", "options", "error", "message"),
    [
        ("focal", {}, ValueError, "focal_loss"),
        ("focal_loss", {"gama": 1}, TypeError, "'gama'.*gamma, alpha"),
        ("focal_loss", {"gamma": -1}, ValueError, "gamma"),
        ("quantile_loss", {"quantile": 90}, ValueError, "quantile"),
        ("cross_entropy", {"label_smoothing": 2}, ValueError, "label_smoothing"),
        ("cross_entropy", {"axis": 0}, TypeError, "axis"),
        ("poisson_loss", {"sample_weight": [1]}, TypeError, "sample_weight"),
        ("poisson_loss", {"reduction": "mean"}, TypeError, "reduction"),
    ],
)
def test_a_bad_option_is_refused_at_once(loss, options, error, message):
    with pytest.raises(error, match=message):
        cyact.objective(loss, **options)


def test_bad_data_is_refused():
    with pytest.raises(ValueError, match=r"num_class.*logistic_loss"):
        cyact.objective("cross_entropy")([0, 1, 0], np.zeros(3))
    with pytest.raises(ValueError, match="negative"):
        cyact.objective("huber_loss")([0, 1], np.zeros(2), [1, -1])


# Each of these trains from scores of 0, and returns the raw scores. `objective` may be built in.


def xgboost_train(objective, x, y, weight, classes, **settings):
    xgboost = pytest.importorskip("xgboost")
    custom = callable(objective)
    settings |= {"nthread": 1, "base_score": 0.5 if objective == "binary:logistic" else 0.0}
    settings |= ({} if custom else {"objective": objective}) | (
        {"num_class": 3} if classes > 2 else {}
    )
    data = xgboost.DMatrix(x, y, weight=weight)
    model = xgboost.train(settings, data, ROUNDS, obj=objective if custom else None)
    return model.predict(data, output_margin=True)


def xgboost_estimator(objective, x, y, weight, classes, **settings):
    pytest.importorskip("sklearn")
    xgboost = pytest.importorskip("xgboost")
    kind = xgboost.XGBClassifier if classes else xgboost.XGBRegressor
    model = kind(objective=objective, n_estimators=ROUNDS, n_jobs=1, **settings)
    model = pickle.loads(pickle.dumps(model.set_params(base_score=0.5 * (classes == 2))))
    model = pickle.loads(pickle.dumps(model.fit(x, y, sample_weight=weight)))
    return model.predict(x, output_margin=True)


def lightgbm_train(objective, x, y, weight, classes, **settings):
    lightgbm = pytest.importorskip("lightgbm")
    settings |= {"objective": objective, "num_class": classes if classes > 2 else 1}
    settings |= {"boost_from_average": False, "num_threads": 1, "verbose": -1}
    model = lightgbm.train(settings, lightgbm.Dataset(x, y, weight=weight), ROUNDS)
    return model.predict(x, raw_score=True)


def lightgbm_estimator(objective, x, y, weight, classes, **settings):
    pytest.importorskip("sklearn")
    lightgbm = pytest.importorskip("lightgbm")
    kind = lightgbm.LGBMClassifier if classes else lightgbm.LGBMRegressor
    model = kind(objective=objective, n_estimators=ROUNDS, n_jobs=1, verbose=-1, **settings)
    model = pickle.loads(pickle.dumps(model))
    return pickle.loads(pickle.dumps(model.fit(x, y, sample_weight=weight))).predict(
        x, raw_score=True
    )


def problem(rng, classes, weighted):
    x = rng.normal(size=(300, 4))
    noisy = x + 0.5 * rng.normal(size=x.shape)
    y = noisy[:, :classes].argmax(axis=1) if classes else np.exp(noisy[:, 0] / 2)
    return x, y, rng.uniform(0.5, 2, len(y)) if weighted else None, classes


XGBOOST, LIGHTGBM = (xgboost_train, xgboost_estimator), (lightgbm_train, lightgbm_estimator)
# The squared error is twice theirs, which only XGBoost's penalties would notice.
UNPENALISED = {"reg_lambda": 0, "min_child_weight": 0, "max_depth": 3}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("fits", "built_in", "classes", "settings", "loss", "options"),
    [
        (XGBOOST, "reg:squarederror", 0, UNPENALISED, "squared_error", {}),
        (XGBOOST, "binary:logistic", 2, {}, "logistic_loss", {}),
        (XGBOOST, "binary:logistic", 2, {}, "focal_loss", {"gamma": 0}),
        (LIGHTGBM, "regression", 0, {}, "squared_error", {}),
        (LIGHTGBM, "huber", 0, {"alpha": 1.5}, "huber_loss", {"delta": 1.5}),
        (LIGHTGBM, "poisson", 0, {"poisson_max_delta_step": 1e-9}, "poisson_loss", {}),
        (LIGHTGBM, "binary", 2, {}, "logistic_loss", {}),
        (LIGHTGBM, "binary", 2, {}, "focal_loss", {"gamma": 0}),
        (LIGHTGBM, "multiclass", 3, {}, "cross_entropy", {}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_agrees_with_the_built_in(rng, fits, built_in, classes, settings, loss, options, weighted):
    data = problem(rng, classes, weighted)
    expected = fits[0](built_in, *data, **settings)
    assert expected.std() > 0.05
    for fit in fits:
        objective = pickle.loads(pickle.dumps(cyact.objective(loss, **options)))
        assert_allclose(fit(objective, *data, **settings), expected, atol=1e-5)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("fits", [XGBOOST, LIGHTGBM], ids=["xgboost", "lightgbm"])
@pytest.mark.parametrize(
    ("loss", "classes"),
    [
        ("quantile_loss", 0),
        ("huber_loss", 0),
        ("poisson_loss", 0),
        ("focal_loss", 2),
        ("cross_entropy", 3),
    ],
)
def test_both_interfaces_learn_the_same_model(rng, fits, loss, classes, weighted):
    x, y, weight, _ = problem(rng, classes, weighted)
    y = y - 1 if loss == "quantile_loss" else y  # The start must lie among the targets.
    first, second = (fit(cyact.objective(loss), x, y, weight, classes) for fit in fits)
    assert_allclose(first, second, atol=1e-5)
    before, after = (getattr(cyact, loss)(a, y, sample_weight=weight) for a in (0 * first, first))
    assert after < 0.95 * before


def test_xgboost_takes_several_targets(rng):
    x, y, weight, _ = problem(rng, 0, True)
    data = x, np.column_stack([y, x[:, 1]]), weight, 0
    expected = xgboost_train("reg:squarederror", *data, **UNPENALISED)
    for fit in XGBOOST:
        scores = fit(cyact.objective("squared_error"), *data, **UNPENALISED)
        assert_allclose(scores, expected, atol=1e-5)

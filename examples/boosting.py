"""A label-smoothed objective for XGBoost and LightGBM, binary and multiclass."""

from dataclasses import dataclass
from typing import Literal

import lightgbm
import numpy as np
import xgboost
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.model_selection import train_test_split

import cyact

ROUNDS = 50


@dataclass
class Smoothed:
    """Pass this as `objective` to XGBClassifier or LGBMClassifier, and `.native` to `train`."""

    library: Literal["xgboost", "lightgbm"]
    smoothing: float

    def __call__(
        self, target: np.ndarray, scores: np.ndarray, sample_weight: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The scikit-learn wrappers pass the target first."""
        if sample_weight is not None and sample_weight.size == 0:  # XGBoost's way to say "none".
            sample_weight = None
        if scores.ndim == 1:
            soft = target * (1 - self.smoothing) + self.smoothing / 2
            return cyact.logistic_loss_gradient_and_hessian(
                scores, soft, sample_weight=sample_weight
            )
        gradient, hessian = cyact.cross_entropy_gradient_and_hessian(
            scores, target, sample_weight=sample_weight, label_smoothing=self.smoothing
        )
        # The diagonal alone would overshoot, and each library makes up for it in its own way.
        classes = scores.shape[1]
        return gradient, hessian * {"xgboost": 2, "lightgbm": classes / (classes - 1)}[self.library]

    def native(
        self, scores: np.ndarray, data: xgboost.DMatrix | lightgbm.Dataset
    ) -> tuple[np.ndarray, np.ndarray]:
        return self(data.get_label(), scores, data.get_weight())


# Both functions train, and return raw scores for `held`. With smoothing=None they use the built-in
# objective. A custom one starts from scores of 0, so the built-in is told to as well.


def xgboost_scores(
    smoothing: float | None, x: np.ndarray, y: np.ndarray, held: np.ndarray, **data: np.ndarray
) -> np.ndarray:
    classes = int(y.max()) + 1
    binary = {"objective": "binary:logistic", "base_score": 0.5}
    multiclass = {"objective": "multi:softprob", "base_score": 0.0, "num_class": classes}
    options = (binary if classes == 2 else multiclass) | {"nthread": 1}
    objective = None if smoothing is None else Smoothed("xgboost", smoothing).native
    model = xgboost.train(options, xgboost.DMatrix(x, y, **data), ROUNDS, obj=objective)
    return model.predict(xgboost.DMatrix(held), output_margin=True)


def lightgbm_scores(
    smoothing: float | None, x: np.ndarray, y: np.ndarray, held: np.ndarray, **data: np.ndarray
) -> np.ndarray:
    classes = int(y.max()) + 1
    binary = {"objective": "binary"}
    multiclass = {"objective": "multiclass", "num_class": classes}
    options = binary if classes == 2 else multiclass
    options |= {"boost_from_average": False, "num_threads": 1, "verbose": -1}
    if smoothing is not None:
        options["objective"] = Smoothed("lightgbm", smoothing).native
    model = lightgbm.train(options, lightgbm.Dataset(x, y, **data), ROUNDS)
    return model.predict(held, raw_score=True)


def probabilities(scores: np.ndarray) -> np.ndarray:
    if scores.ndim == 1:
        return cyact.sigmoid(np.column_stack([-scores, scores]))
    return cyact.softmax(scores)


def main() -> None:
    print("library   task        smoothing  accuracy  confidence  furthest from built-in")
    for library, fit in (("XGBoost", xgboost_scores), ("LightGBM", lightgbm_scores)):
        for task, load in (("binary", load_breast_cancer), ("multiclass", load_wine)):
            x, x_held, y, y_held = train_test_split(*load(return_X_y=True), random_state=0)
            built_in = probabilities(fit(None, x, y, x_held))
            for smoothing in (0.0, 0.1):
                p = probabilities(fit(smoothing, x, y, x_held))
                print(
                    f"{library:<10}{task:<12}{smoothing:<11}"
                    f"{np.mean(p.argmax(axis=1) == y_held):<10.1%}{p.max(axis=1).mean():<12.1%}"
                    f"{np.abs(p - built_in).max():.1e}"
                )


if __name__ == "__main__":
    main()

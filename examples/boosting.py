"""Objectives for XGBoost and LightGBM: focal loss on rare positives, and a pair of quantiles."""

import lightgbm
import numpy as np
import xgboost
from sklearn.datasets import make_classification
from sklearn.metrics import average_precision_score
from sklearn.model_selection import train_test_split

import cyact

LIBRARIES = ("XGBoost", "LightGBM")
ROUNDS = 200


def boosted(
    library: str, objective: object, x: np.ndarray, y: np.ndarray, held: np.ndarray, start: float
) -> np.ndarray:
    """Train from the score `start`, and return the raw scores for `held`."""
    settings = {"learning_rate": 0.1, "max_depth": 4, "nthread": 1}
    if library == "XGBoost":
        data = xgboost.DMatrix(x, y)
        model = xgboost.train(settings | {"base_score": start}, data, ROUNDS, obj=objective)
        return model.predict(xgboost.DMatrix(held), output_margin=True)
    data = lightgbm.Dataset(x, y, init_score=np.full(len(y), start))
    model = lightgbm.train(settings | {"objective": objective, "verbose": -1}, data, ROUNDS)
    return start + model.predict(held)  # LightGBM does not keep the start in its model.


def rare_positives() -> None:
    """Focal loss mutes the many easy negatives, and its alpha moves the threshold."""
    x, y = make_classification(12_000, 10, n_informative=5, weights=[0.97], random_state=0)
    x, x_held, y, y_held = train_test_split(x, y, test_size=0.5, stratify=y, random_state=0)
    start = np.log(y.mean() / (1 - y.mean()))
    objectives = {
        "logistic": cyact.objective("logistic_loss"),
        "focal": cyact.objective("focal_loss", gamma=2.0, alpha=0.9),
    }
    print("library   loss      recall  precision  average precision")
    for library in LIBRARIES:
        for name, objective in objectives.items():
            scores = boosted(library, objective, x, y, x_held, start)
            recall, precision = np.mean(scores[y_held == 1] > 0), np.mean(y_held[scores > 0])
            ranking = average_precision_score(y_held, scores)
            print(f"{library:<10}{name:<10}{recall:<8.1%}{precision:<11.1%}{ranking:.1%}")


def prediction_interval() -> None:
    """The 10% and 90% quantiles should enclose 80% of new targets, however wide the noise is."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, (8000, 2))
    y = 50 + np.sin(2 * x[:, 0]) + np.where(x[:, 1] > 0, 1, 0.25) * rng.standard_normal(len(x))
    x, x_held, y, y_held = train_test_split(x, y, test_size=0.5, random_state=0)
    print("library   enclosed  width where calm  width where noisy")
    for library in LIBRARIES:
        # From 0 every sample would have the same gradient, so each starts at its own quantile.
        objectives = {q: cyact.objective("quantile_loss", quantile=q) for q in (0.1, 0.9)}
        low, high = (
            boosted(library, objective, x, y, x_held, np.quantile(y, q))
            for q, objective in objectives.items()
        )
        enclosed, noisy = np.mean((low <= y_held) & (y_held <= high)), x_held[:, 1] > 0
        widths = np.mean((high - low)[~noisy]), np.mean((high - low)[noisy])
        print(f"{library:<10}{enclosed:<10.1%}{widths[0]:<18.2f}{widths[1]:.2f}")


if __name__ == "__main__":
    rare_positives()
    print()
    prediction_interval()

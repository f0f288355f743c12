"""Calls the three compiled functions, and compares each with the same thing done from Python."""

import fused_layers
import numpy as np

import cyact

rng = np.random.default_rng(0)

for dtype in (np.float32, np.float64):
    x, bias = rng.normal(size=(64, 100)).astype(dtype), rng.normal(size=100).astype(dtype)
    expected = cyact.gelu(x + bias)
    fused_layers.add_bias_and_gelu(x, bias)
    np.testing.assert_allclose(x, expected, rtol=1e-6)

    x = np.linspace(-20, 5, 1000, dtype=dtype)
    value, slope = np.empty_like(x), np.empty_like(x)
    fused_layers.dip(x, value, slope)
    np.testing.assert_allclose(value, np.where(x < 0, x * np.exp(x), x), rtol=1e-6)
    np.testing.assert_allclose(slope, np.where(x < 0, (1 + x) * np.exp(x), 1), rtol=1e-6)

    scores, labels = rng.normal(size=(32, 20, 50)).astype(dtype), rng.integers(50, size=(32, 20))
    gradient = np.empty_like(scores)
    loss = fused_layers.sequence_loss(scores, labels, gradient)
    expected_loss, expected = cyact.cross_entropy_and_gradient(scores, labels, reduction="sum")
    np.testing.assert_allclose(loss, expected_loss, rtol=1e-6)
    np.testing.assert_allclose(gradient, expected, rtol=1e-5)

    print(f"{dtype.__name__}: all three agree with Python. The loss is {loss:.2f}")

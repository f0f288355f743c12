"""The figure of float32 error against x."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import cyact

from .bounds import errors, rule_for
from .peers import PEERS
from .truth import true_values

SHOWN = ("sigmoid", "tanh_derivative", "gelu", "gelu_tanh", "softplus", "mish")
BINS, PER_BIN = 160, 1000


def draw(path: Path, reach: float) -> None:
    """One panel for each function shown, with a line for each library that has it."""
    x = np.linspace(-reach, reach, BINS * PER_BIN).astype(np.float32)
    centers = x.reshape(BINS, PER_BIN).mean(axis=1)
    figure = Figure(figsize=(10, 5.6), layout="constrained")
    panels = figure.subplots(2, 3, sharex=True, sharey=True).ravel()
    for name, panel in zip(SHOWN, panels, strict=True):
        truth = true_values(name, x)
        results = {peer: evaluate(name, x) for peer, (evaluate, _) in PEERS.items()}
        results["cyact"] = getattr(cyact, name)(x)
        colors = ("#E69F00", "#009E73", "#CC79A7", "#0050A0")
        for (library, result), color in zip(results.items(), colors, strict=True):
            if result is not None:
                worst = errors(name, x, result, truth).reshape(BINS, PER_BIN).max(axis=1)
                panel.plot(centers, np.maximum(worst, 0.5), color=color, lw=1.3, label=library)
        bound = rule_for(name, np.float32).ulps
        panel.axhline(bound, color="0.3", ls=":", lw=1, label="cyact's bound")
        panel.set(title=name, yscale="log", ylim=(0.3, 1e8))
        panel.grid(alpha=0.25)
    figure.supxlabel("x")
    figure.supylabel(f"float32 error in ULP (worst of {PER_BIN:,} neighbours)")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    figure.savefig(path, dpi=100)

"""Draw the README's figure: python tools/draw_activations.py"""

from pathlib import Path

import matplotlib.pyplot as plt

import cyact

PATH = Path(__file__).parent.parent / "docs" / "images" / "activations.png"
SHOWN = ("sigmoid", "tanh", "relu", "elu", "swish", "gelu", "softplus", "hard_swish")


def main() -> None:
    plt.rc("font", size=9)
    figure, panels = plt.subplots(2, 4, figsize=(8, 3.6), sharex=True, sharey=True)
    for name, ax in zip(SHOWN, panels.flat, strict=True):
        cyact.plot(name, ax=ax, span=(-4, 4))
        value, slope = ax.lines
        slope.set_color("C1")
        ax.get_legend().remove()
        ax.set(title=name, ylabel="", ylim=(-1.3, 2.6))
        ax.label_outer()
    figure.set_layout_engine("constrained")
    figure.legend([value, slope], ["value", "derivative"], loc="outside right center")
    figure.savefig(PATH, dpi=110)


if __name__ == "__main__":
    main()

"""Writes docs/api.md from the docstrings: python tools/write_api.py"""

import inspect
import re
from pathlib import Path

import cyact
from cyact._spec import LOSSES, OPERATIONS, ROWS

PATH = Path(__file__).parent.parent / "docs" / "api.md"

# Each heading's page and names. An operation's name covers its derivative, backward and so on.
SECTIONS = {
    "Activations": ("activations.md", [*ROWS]),
    "Gates": ("layers.md", ["prelu", "gated", "glu"]),
    "Layers": ("layers.md", ["biased", "layer_norm", "rms_norm", "dropout"]),
    "Softmax": ("softmax.md", ["softmax", "log_softmax", "logsumexp"]),
    "Losses": ("losses.md", [loss.name for loss in LOSSES]),
    "The output layer": ("output-layer.md", ["output_gradients", "OutputGradients", "output_loss"]),
    "Boosting": ("boosting.md", ["objective"]),
    "Activations by name": ("choosing.md", ["get", "names", "Activation", "check_derivative"]),
    "Diagnosing": ("choosing.md", ["recommend", "compare", "plot", "diagnose", "gradient_flow"]),
    "Threads": ("threads.md", ["set_num_threads", "get_num_threads", "config"]),
    "Memory": ("memory.md", ["set_memory_cache"]),
    "Cython": ("linking.md", ["get_include"]),
    "The reference": ("arrays.md", ["reference"]),
}

INTRODUCTION = """# API reference

Every public name, with a link to its page. `help(cyact.gelu)` shows a signature.
[Arrays](arrays.md) has the rules that all functions share.

## Types

cyact is typed for mypy and Pyright. `reduction`, `loss` and `gate` are `Literal`s.

| Call | Type of the result |
|---|---|
| On arrays or lists | `NDArray[Any]`. The dtype is not tracked |
| On numbers; a loss's mean or sum | A NumPy float, which also passes as a `float` |
| On a `DataFrame`, or an xarray or Dask object | The same |
| On a `Series`, a masked array or a mix of kinds; `logsumexp` of any labelled array | `Any` |
"""


def members(name: str) -> list[str]:
    """The public names that go with this one, other spellings last."""
    own = [each.name for each in OPERATIONS.values() if each.stem == name] or [name]
    items = [getattr(cyact, each) for each in own]
    return own + [
        each for each in cyact.__all__ if each not in own and getattr(cyact, each) in items
    ]


def summary(name: str) -> str:
    item = getattr(cyact, name)
    if (usual := item.__name__.removeprefix("cyact.")) != name:
        return f"Another name for `{usual}`."
    first = " ".join(inspect.getdoc(item).split("\n\n")[0].split())
    return re.sub(r"[|*]", r"\\\g<0>", first)


def page() -> str:
    lines = [INTRODUCTION]
    for heading, (target, names) in SECTIONS.items():
        lines += [f"## {heading}", "", "| Name | Summary |", "|---|---|"]
        lines += [f"| [`{n}`]({target}) | {summary(n)} |" for name in names for n in members(name)]
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PATH.write_text(page(), "utf-8", newline="\n")

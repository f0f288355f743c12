"""cyact's benchmark. Run `python -m benchmarks --help` in the checkout, with cyact installed."""

import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
RESULTS = CHECKOUT / "benchmarks" / "results"

# `python -m` puts the checkout first on the path, where its unbuilt cyact/ hides the installed one.
if Path(sys.path[0]).resolve() == CHECKOUT:
    del sys.path[0]

"""What cyact promises about accuracy, and the means to hold any implementation to it.

    x = sample("float64", 1000)
    check("gelu", x, my_gelu(x))

`tools/measure_accuracy.py` is the command. The tests import this package too.
"""

from .bounds import FUNCTIONS, Worst, worst_errors
from .records import worst_inputs
from .samples import sample
from .truth import check, true_values

__all__ = ["FUNCTIONS", "Worst", "check", "sample", "true_values", "worst_errors", "worst_inputs"]

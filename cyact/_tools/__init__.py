"""Tools for choosing an activation and for finding why a network has stopped learning."""

from cyact._tools.checking import check_derivative
from cyact._tools.comparison import compare
from cyact._tools.diagnosis import diagnose
from cyact._tools.flow import gradient_flow
from cyact._tools.plotting import plot
from cyact._tools.recommendation import recommend

__all__ = ["check_derivative", "compare", "diagnose", "gradient_flow", "plot", "recommend"]

"""Tools for choosing an activation and for finding why a network has stopped learning."""

from cyact._diagnostics.checking import check_derivative
from cyact._diagnostics.comparison import compare
from cyact._diagnostics.diagnosis import diagnose
from cyact._diagnostics.flow import gradient_flow
from cyact._diagnostics.plotting import plot
from cyact._diagnostics.recommendation import recommend

__all__ = ["check_derivative", "compare", "diagnose", "gradient_flow", "plot", "recommend"]

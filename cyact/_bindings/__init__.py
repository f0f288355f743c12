"""The entry points for Cython and Numba code."""

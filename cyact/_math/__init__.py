"""Scalar math: every function written once, inline and free of branches."""

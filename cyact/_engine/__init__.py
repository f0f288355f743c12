"""Runs a kernel over arrays of any layout, on threads and without the GIL."""

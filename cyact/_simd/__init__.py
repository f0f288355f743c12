"""The primitives that the math and the kernels are written in."""

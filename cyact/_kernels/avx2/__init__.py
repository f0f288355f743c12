"""The kernels for AVX2 with FMA."""

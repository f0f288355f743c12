"""The kernels for AVX-512."""

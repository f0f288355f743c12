"""The CPU, the thread pool and the floating-point mode."""

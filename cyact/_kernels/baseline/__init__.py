"""The kernels for any CPU: SSE2 on x86-64, and NEON on Arm."""

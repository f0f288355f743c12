cimport numpy as cnp

from cyact._engine.blocks cimport Kernel
from cyact._kernels.interface cimport ElementLoop

cdef double run_on_arrays(
    Kernel kernel, tuple arrays, cnp.ndarray full, ElementLoop wide_loop=*
) except? -1

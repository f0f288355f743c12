cimport numpy as cnp

from cyact._core.elements cimport Kernel

cdef double run_on_arrays(Kernel kernel, tuple arrays, cnp.ndarray full) except? -1

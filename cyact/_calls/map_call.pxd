cimport numpy as cnp

from cyact._engine.maps cimport Kernel

cdef double run_on_arrays(Kernel kernel, tuple arrays, cnp.ndarray full) except? -1

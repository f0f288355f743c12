cimport numpy as cnp

from cyact._engine.blocks cimport Kernel
from cyact._engine.iterator cimport ArrayView
from cyact._kernels.interface cimport ElementLoop
from cyact._runtime.isa cimport Precision

cdef double run_on_views(
    const Kernel* kernel, const ArrayView* views, const ArrayView* full, ElementLoop wide_loop
) except? -1
cdef double run_on_arrays(Kernel kernel, tuple arrays, cnp.ndarray full) except? -1
cdef ElementLoop prepared_loop(
    function, Precision precision, tuple given, double* parameters
) except NULL

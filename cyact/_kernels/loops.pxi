# All the inner loops. Each instruction set's .pyx is this file, compiled with other flags.

from cython cimport floating

from cyact._kernels.simd cimport simd, simd_of_four

LOOPS = {}


cdef register(str name, const void* for_float, const void* for_double):
    LOOPS[name] = (<size_t>for_float, <size_t>for_double)


include "copying.pxi"
include "converting.pxi"
include "steps.pxi"
include "lanes.pxi"
include "checking.pxi"
include "elementwise.pxi"
include "passes.pxi"

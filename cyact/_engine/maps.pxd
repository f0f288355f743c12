from cyact._runtime.isa cimport Precision
from cyact._engine.iterator cimport Operand, Space
from cyact._kernels.interface cimport MOST_ARRAYS, ElementLoop


cdef struct Kernel:  # An element loop, ready to call.
    ElementLoop loop
    Precision precision
    int inputs
    int arrays  # Inputs and outputs.
    const double* parameters


cdef struct ElementJob:
    Kernel kernel
    # NULL, or the loop in double precision. It takes over where rounding would change the second
    # input, a loss's target, whose last digits the subtraction from a score can bring to the fore.
    ElementLoop wide_loop
    Operand operands[<int>MOST_ARRAYS]  # An output with no data is summed.
    Space space
    double* totals  # One for each task.


cdef Kernel checking_within(Precision precision, const double* bounds) noexcept nogil
cdef double run_few(const Kernel* kernel, void** arrays, Py_ssize_t n) noexcept nogil
cdef void run_packed(const Kernel* kernel, void** arrays, Py_ssize_t n, int threads) noexcept nogil
cdef int run_elements(
    ElementJob* job, int ndim, const Py_ssize_t* shape, int threads, double* total
) except -1 nogil

# cython: cdivision=True, boundscheck=False, wraparound=False
# A row operation as it is declared: what shape each of its arrays has, and where a job takes it.

from cyact._engine.iterator cimport MAX_AXES, ArrayView, broadcast_operand, per_row_operand
from cyact._engine.row_job cimport RowJob
from cyact._engine.validator cimport Domain, broadcasts_to, has_shape, reduced_shape
from cyact._kernels.interface cimport RowKernel

cdef enum:
    MAX_VALUES = 5  # Operands and parameters.
    MAX_RESULTS = 3

cdef enum Role:
    BROADCAST  # An input that broadcasts to the first.
    MASKING  # The same, of bools.
    COLUMN  # An input with the shape of a row.
    NUMBER  # A parameter.
    PER_ROW  # A parameter, or else an array that broadcasts, with length 1 along the rows.
    FULL  # A result with the shape of the first input.
    REDUCED  # A result with a value for each row.
    SUMMED  # A result with the shape of a row.


cdef struct Slot:
    Role role
    int operand  # Its place in a job's operands...
    int parameter  # ...and in its parameters.
    Domain domain
    bint required
    bint promotes  # It has a say in the results' dtype.


cdef struct RowOperation:
    RowKernel kernels[2]
    int values
    int results
    Slot slots[<int>MAX_VALUES + <int>MAX_RESULTS]  # The values, and then the results.


cdef struct Rows:  # The first input, and which of its axes run along a row.
    int ndim
    const Py_ssize_t* shape
    unsigned long long axes
    bint keepdims


cdef inline int shape_for(Role role, Rows rows, Py_ssize_t* shape) noexcept nogil:
    # Fills in the shape that such an array has, or broadcasts to. Returns its length.
    cdef unsigned long long axes = (~rows.axes if role == COLUMN or role == SUMMED
                                    else rows.axes if role == PER_ROW or role == REDUCED else 0)
    return reduced_shape(rows.ndim, rows.shape, axes,
                         role == PER_ROW or role == REDUCED and rows.keepdims, shape)


cdef inline bint fits(Role role, const ArrayView* array, Rows rows) noexcept nogil:
    cdef Py_ssize_t[<int>MAX_AXES] shape
    if role == BROADCAST or role == MASKING:
        return broadcasts_to(array, rows.ndim, rows.shape)
    cdef int ndim = shape_for(role, rows, shape)
    return broadcasts_to(array, ndim, shape) if role == PER_ROW else has_shape(array, ndim, shape)


cdef inline void attach_slot(
    RowJob* job, const Slot* slot, const ArrayView* array, Rows rows
) noexcept nogil:
    if slot.role == COLUMN or slot.role > FULL:
        per_row_operand(&job.operands[slot.operand], array, rows.ndim, rows.shape,
                        rows.axes if slot.role == REDUCED else ~rows.axes, job.precision,
                        slot.role > FULL)
    else:
        broadcast_operand(&job.operands[slot.operand], array, rows.ndim, job.precision,
                          slot.role == FULL)
    job.summed_across |= (slot.role == SUMMED) << slot.operand

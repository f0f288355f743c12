from cyact._runtime.isa cimport Precision
from cyact._kernels.interface cimport Convert, Copy, View2D

cdef enum:
    MAX_AXES = 64
    MAX_OPERANDS = 10
    MAX_TASK = 32768  # Elements.

cdef enum Format:
    FLOAT32  # The first four match Precision.
    FLOAT64
    FLOAT16
    BFLOAT16
    BOOL
    INT8
    INT16
    INT32
    INT64
    UINT8
    UINT16
    UINT32
    UINT64
    FORMATS


cdef enum:
    C_ORDER = 1
    FORTRAN_ORDER = 2


cdef struct ArrayView:  # An array as its owner describes it. A number has no axes.
    char* data
    Format format
    int itemsize
    bint swapped
    int orders  # Those in which it is contiguous. None if it is unaligned or swapped.
    int ndim
    Py_ssize_t size
    const Py_ssize_t* shape
    const Py_ssize_t* strides


cdef struct Operand:  # An array as it is stored, and how to bring it to the working precision.
    char* data  # NULL if there is no such array.
    Format format
    int itemsize
    bint swapped
    bint plain  # Aligned, and in this machine's byte order.
    bint written
    Convert convert  # NULL if it is in the working precision.
    Py_ssize_t strides[<int>MAX_AXES]  # 0 where it is broadcast.


cdef struct IterSpace:  # Some axes of the operands, in memory order and merged where they can be.
    int ndim
    Py_ssize_t size
    Py_ssize_t shape[<int>MAX_AXES]  # The fastest axis is first.
    Py_ssize_t strides[<int>MAX_AXES][<int>MAX_OPERANDS]


cdef Copy copy_view

cdef void describe(
    Operand* operand, const void* data, Format format, Precision precision, bint written
) noexcept nogil
cdef void broadcast_operand(
    Operand* operand, const ArrayView* array, int ndim, Precision precision, bint written
) noexcept nogil
cdef void per_row_operand(
    Operand* operand, const ArrayView* array, int ndim, const Py_ssize_t* shape,
    unsigned long long axes, Precision precision, bint written,
) noexcept nogil
cdef void arrange(
    IterSpace* space, const Operand* operands, int count, int lead, int ndim,
    const Py_ssize_t* shape, unsigned long long axes,
) noexcept nogil
cdef void move_view(
    const Operand* operand, const View2D* stored, const View2D* buffer, Py_ssize_t rows,
    Py_ssize_t columns,
) noexcept nogil
cdef void move_line(
    const IterSpace* space, const Operand* operands, int k, char* origin, Py_ssize_t start,
    Py_ssize_t count, char* buffer,
) noexcept nogil
cdef void stage_line(
    const IterSpace* space, const Operand* operands, int k, Py_ssize_t start, Py_ssize_t count,
    char* buffer, char* raw,
) noexcept nogil
cdef double neumaier_sum(const double* values, Py_ssize_t count, Py_ssize_t stride) noexcept nogil


cdef inline Py_ssize_t offset(const IterSpace* space, int k, Py_ssize_t index) noexcept nogil:
    # Of operand k's item number `index`, in bytes.
    cdef Py_ssize_t total = 0
    cdef int axis
    for axis in range(space.ndim - 1):
        total += index % space.shape[axis] * space.strides[axis][k]
        index //= space.shape[axis]
    return total + index * space.strides[space.ndim - 1][k]


cdef inline Py_ssize_t locate(
    const IterSpace* space, int count, Py_ssize_t index, Py_ssize_t* offsets
) noexcept nogil:
    # `offset` for the first `count` operands, dividing once for all. Returns `run_left`.
    cdef Py_ssize_t run = run_left(space, index), position
    cdef int axis, k
    for k in range(count):
        offsets[k] = 0
    for axis in range(space.ndim):
        position = index
        if axis < space.ndim - 1:
            position, index = index % space.shape[axis], index // space.shape[axis]
        for k in range(count):
            offsets[k] += position * space.strides[axis][k]
    return run


cdef inline size_t distance(Py_ssize_t stride) noexcept nogil:
    # For ordering axes. One that is broadcast counts as the slowest.
    return <size_t>(stride if stride > 0 else -stride) - 1


cdef inline Py_ssize_t run_left(const IterSpace* space, Py_ssize_t index) noexcept nogil:
    # How many items from `index` on lie on one line.
    return space.shape[0] - (index if space.ndim == 1 else index % space.shape[0])


cdef inline bint is_packed(const IterSpace* space, const Operand* operands, int k) noexcept nogil:
    return operands[k].plain and space.strides[0][k] == operands[k].itemsize


cdef inline bint is_flat(const IterSpace* space, const Operand* operands, int k) noexcept nogil:
    # Whether it is one run in the working precision, though others keep the axes from merging.
    cdef int axis
    for axis in range(1, space.ndim):
        if space.strides[axis][k] != space.strides[axis - 1][k] * space.shape[axis - 1]:
            return False
    return is_packed(space, operands, k) and not operands[k].convert


cdef inline bint keeps_subnormals(const Operand* operands, int count) noexcept nogil:
    # bfloat16's subnormals are float32's, and it has too few digits to spare them.
    cdef int k
    for k in range(count):
        if operands[k].data and operands[k].format == BFLOAT16:
            return True
    return False


cdef inline Py_ssize_t ceil_divide(Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    return a > 0 if a <= b else (a + b - 1) // b  # A small call would notice the division.


cdef inline Py_ssize_t task_size(Py_ssize_t elements) noexcept nogil:
    # Small enough to share out evenly, and large enough that starting one costs little.
    return min(max(elements >> 17 << 12, 4096), <Py_ssize_t>MAX_TASK)

"""The entry points of cyact.kernels: bare pointers, checked without the GIL, on one thread."""

from libc.math cimport fabs, isnan
from libc.string cimport strcmp, strcpy

from cyact._calls.teachers cimport refuse_probabilities, total_slack
from cyact._engine.dropping cimport run_dropout
from cyact._engine.iterator cimport C_ORDER, INT64, ArrayView, Format, Operand, describe
from cyact._engine.maps cimport run_map
from cyact._engine.row_job cimport ROW_INDICES, ROW_OUTPUTS, RowJob
from cyact._engine.rows cimport run_rows, start_rows
from cyact._engine.validator cimport (
    REAL, UNIT, check_parameter, clobbers, domain_range, probability_slack,
)
from cyact._kernels.cross_entropy_arguments cimport CLASSES, IGNORED, SOME_IGNORED
from cyact._kernels.interface cimport (
    FIRST_OUTPUT, MAX_ARRAYS, MAX_ROW_PARAMETERS, CountLabels, ElementLoop,
)
from cyact._runtime.isa cimport DOUBLE, SINGLE, find_loop, item_bytes

from cyact._spec import ALIASES, ROWS

cdef enum:
    MAX_ACTIVATIONS = 64


cdef struct Biased:  # An activation's loops after a bias, by whether they are the backward's.
    char name[32]
    ElementLoop loops[2][2]
    double defaults[2][<int>MAX_ROW_PARAMETERS]


cdef Biased[<int>MAX_ACTIVATIONS + 1] activations  # After the last, the name is empty.


cdef int list_activations() except -1:
    cdef int position, backward, k
    for position, name in enumerate([*ROWS, *ALIASES]):
        if position >= MAX_ACTIVATIONS or <size_t>len(name) >= sizeof(activations[0].name):
            raise ImportError(f"the table of activations has no room for {name}")
        row = ROWS[ALIASES.get(name, name)]
        strcpy(activations[position].name, name.encode())
        for backward, suffix in enumerate(("", "_backward")):
            for k in range(2):
                activations[position].loops[backward][k] = <ElementLoop>find_loop(
                    f"biased_{row.name}{suffix}", <Precision>k
                )
            for k, parameter in enumerate(row.slope_parameters if backward else row.parameters):
                activations[position].defaults[backward][k] = parameter.default
    return 0


list_activations()
cdef RowKernel[2] biased_backward = [
    <RowKernel>find_loop("biased_backward", SINGLE), <RowKernel>find_loop("biased_backward", DOUBLE)
]
cdef CountLabels count_labels = <CountLabels>find_loop("count_labels", SINGLE)
cdef ElementLoop[2] within = [
    <ElementLoop>find_loop("within", SINGLE), <ElementLoop>find_loop("within", DOUBLE)
]
cdef ElementLoop[2] strays = [
    <ElementLoop>find_loop("strays", SINGLE), <ElementLoop>find_loop("strays", DOUBLE)
]
cdef Py_ssize_t[2] STRIDES = [4, 8]


cdef inline ArrayView vector(const void* data, Format format, const Py_ssize_t* n) noexcept nogil:
    # With no data it is empty, and so overlaps nothing.
    cdef const Py_ssize_t* stride = &STRIDES[format != <Format>SINGLE]
    return ArrayView(<char*>data, format, <int>stride[0], False, C_ORDER, 1, n[0] if data else 0, n,
                     stride)


cdef int refuse_overlap() except -1 nogil:
    raise ValueError("an output overlaps another array; it must be exactly an input, or apart")


cdef inline int take_vectors(
    ArrayView* views, void** arrays, int inputs, int count, Precision precision, const Py_ssize_t* n
) except -1 nogil:
    cdef int k, other
    for k in range(count):
        views[k] = vector(arrays[k], <Format>precision, n)
        for other in range(k if k >= inputs else 0):
            if clobbers(&views[k], &views[other], other < inputs):
                refuse_overlap()
    return 0


cdef int checked_elements(const Kernel* kernel, void** arrays, Py_ssize_t n) except -1 nogil:
    cdef ArrayView[<int>MAX_ARRAYS] views
    if n > 0:
        take_vectors(&views[0], arrays, kernel.inputs, kernel.arrays, kernel.precision, &n)
        run_map(kernel, &views[0], &views[0], 1, NULL)
    return 0


cdef double check_bounds(
    const ElementLoop* loops, const ArrayView* values, double low, double high
) except? -1 nogil:
    cdef double[2] bounds = [low, high]
    cdef Precision precision = <Precision>values.format
    cdef Kernel kernel = Kernel(loops[<int>precision], precision, 1, 2, &bounds[0])
    cdef ArrayView[2] views
    views[0], views[1].data = values[0], NULL
    return run_map(&kernel, &views[0], values, 1, NULL)


cdef int check_target(const ArrayView* values, Target target) except -1 nogil:
    cdef double slack = probability_slack(values.format)
    cdef double largest = domain_range(REAL, <Precision>values.format)[1]
    if target == PROBABILITIES and isnan(check_bounds(strays, values, -slack, 1 + slack)):
        raise ValueError("target must lie in [0, 1], but holds a value outside it")
    if target == COUNTS and isnan(check_bounds(strays, values, 0, largest)):
        raise ValueError("target must be finite and not negative, but holds a value that is not")
    return 0


cdef int check_logits(Precision precision, Matrices arrays) except -1 nogil:
    cdef Format format = <Format>precision
    cdef double slack = probability_slack(format)
    cdef ArrayView row = vector(arrays.second, format, &arrays.columns)
    for _ in range(arrays.rows):
        if not fabs(check_bounds(within, &row, -slack, 1 + slack) - 1) <= total_slack(format):
            return 0
        row.data += row.size * row.itemsize
    return refuse_probabilities() if arrays.rows > 0 else 0


cdef double checked_loss(
    Kernel kernel, void** arrays, Py_ssize_t n, Target target
) except? -1 nogil:
    cdef ArrayView[<int>MAX_ARRAYS] views
    if n <= 0:
        return 0
    take_vectors(&views[0], arrays, kernel.inputs, kernel.arrays, kernel.precision, &n)
    check_target(&views[1], target)
    return run_map(&kernel, &views[0], &views[0], 1, NULL)


cdef int refuse_labels(Matrices arrays) except -1 with gil:
    cdef Py_ssize_t row = 0
    while row < arrays.rows - 1 and not isnan(
        count_labels(arrays.labels + row, 1, arrays.columns, -100)
    ):
        row += 1
    raise ValueError(
        f"labels holds {arrays.labels[row]} at index {row}, but a label must be in "
        f"[0, {arrays.columns}), or -100"
    )


cdef inline void describe_matrix(
    Operand* operand, const void* data, Format format, Precision precision, bint written,
    Py_ssize_t columns,
) noexcept nogil:
    describe(operand, data, format, precision, written)
    operand.strides[0], operand.strides[1] = columns * operand.itemsize, operand.itemsize


cdef int check_columns(const Matrices* arrays, Precision precision) except -1 nogil:
    # No output may overlap an array with a value for each column, nor such an output any array.
    cdef Py_ssize_t columns = arrays.columns, size = arrays.rows * columns
    cdef const void* data[7]
    cdef ArrayView[7] views
    cdef int k, other
    if not (arrays.shared[0] or arrays.shared[1] or arrays.sums[0]):
        return 0
    data[0], data[1] = arrays.first, arrays.second
    data[2], data[3] = arrays.shared[0], arrays.shared[1]
    data[4], data[5], data[6] = arrays.result, arrays.sums[0], arrays.sums[1]
    for k in range(7):
        views[k] = vector(data[k], <Format>precision, &size if k < 2 or k == 4 else &columns)
        for other in range(k if k >= 4 else 0):
            if clobbers(&views[k], &views[other], k == 4 and other < 2):
                refuse_overlap()
    return 0


cdef double checked_rows(
    RowKernel kernel, Precision precision, Matrices arrays, const double* parameters, bint summed
) except? -1 nogil:
    # There are MAX_ROW_PARAMETERS parameters.
    cdef Py_ssize_t rows = arrays.rows, size = rows * arrays.columns
    cdef ArrayView row_results = vector(arrays.row_results, <Format>precision, &rows)
    cdef ArrayView labels = vector(arrays.labels, INT64, &rows)
    cdef ArrayView[4] views
    cdef double total = 0, counted
    cdef void* matrices[4]
    cdef int k
    if rows < 0 or arrays.columns < 0:
        return 0
    check_columns(&arrays, precision)
    if not rows:
        for k in range(2):
            if arrays.sums[k]:
                memset(arrays.sums[k], 0, arrays.columns * item_bytes(precision))
        return 0
    matrices[0], matrices[1] = <void*>arrays.first, <void*>arrays.second
    matrices[2], matrices[3] = arrays.result, arrays.hessian
    take_vectors(&views[0], matrices, 2, 4, precision, &size)
    if (clobbers(&row_results, &views[0], False) or clobbers(&views[2], &labels, False)
            or clobbers(&views[3], &labels, False)):
        refuse_overlap()

    cdef RowJob job
    cdef Py_ssize_t[2] shape = [rows, arrays.columns]
    start_rows(&job, kernel, precision)
    job.table = arrays.table
    for k in range(<int>MAX_ROW_PARAMETERS):
        job.parameters[k] = parameters[k]
    if not arrays.columns:  # They may come without memory, and NULL would mean that there are none.
        matrices[0] = &total
    for k in range(4):
        describe_matrix(&job.operands[k if k < 2 else FIRST_OUTPUT + k - 2], matrices[k],
                        <Format>precision, precision, k >= 2, arrays.columns)
    for k in range(2):
        if arrays.shared[k]:
            describe_matrix(&job.operands[k + (2 if arrays.second else 1)], arrays.shared[k],
                            <Format>precision, precision, False, 0)
        if arrays.sums[k]:
            describe_matrix(&job.operands[FIRST_OUTPUT + 1 + k], arrays.sums[k], <Format>precision,
                            precision, True, 0)
            job.summed_across |= 1 << FIRST_OUTPUT + 1 + k
    describe_matrix(&job.operands[<int>ROW_OUTPUTS], arrays.row_results, <Format>precision,
                    precision, True, 1)
    if arrays.labels:
        counted = count_labels(arrays.labels, rows, arrays.columns, -100)
        if isnan(counted):
            refuse_labels(arrays)
        describe_matrix(&job.operands[<int>ROW_INDICES], arrays.labels, INT64, DOUBLE, False, 1)
        job.parameters[CLASSES] = arrays.columns
        job.parameters[IGNORED], job.parameters[SOME_IGNORED] = -100, counted < rows
    run_rows(&job, 2, shape, 0b10, 1, &total if summed else NULL)
    return total


cdef int checked_biased(
    const char* activation, bint backward, Precision precision, Matrices arrays
) except -1 nogil:
    cdef Biased* known = activations
    while known.name[0] and strcmp(known.name, activation):
        known += 1
    if not known.name[0]:
        with gil:
            raise ValueError(f"activation must be one of cyact.names(); got {activation!r}")
    cdef ElementLoop loop = known.loops[backward][<int>precision]
    if backward:
        arrays.table = <void*>loop
        return <int>checked_rows(biased_backward[<int>precision], precision, arrays,
                                 known.defaults[1], False)
    if arrays.rows <= 0 or arrays.columns <= 0:
        return 0
    check_columns(&arrays, precision)
    cdef Kernel kernel = Kernel(loop, precision, 2, 3, &known.defaults[0][0])
    cdef Py_ssize_t size = arrays.rows * arrays.columns
    cdef Py_ssize_t[2] shape = [arrays.rows, arrays.columns]
    cdef Py_ssize_t[2] strides = [arrays.columns * item_bytes(precision), item_bytes(precision)]
    cdef ArrayView[3] views
    views[0] = vector(arrays.first, <Format>precision, &size)
    views[0].ndim, views[0].shape, views[0].strides = 2, &shape[0], &strides[0]
    views[1], views[2] = vector(arrays.shared[0], <Format>precision, &arrays.columns), views[0]
    views[2].data = <char*>arrays.result
    return <int>run_map(&kernel, &views[0], &views[0], 1, NULL)


cdef int checked_dropout(
    Precision precision, const void* x, void* out, Py_ssize_t n, double rate, uint64_t seed
) except -1 nogil:
    cdef ArrayView[2] views
    cdef void* arrays[2]
    check_parameter("rate", UNIT, rate, 0, precision)
    if n > 0:
        arrays[0], arrays[1] = <void*>x, out
        take_vectors(&views[0], arrays, 1, 2, precision, &n)
        run_dropout(&views[0], precision, rate, seed, 0, &n, 1)
    return 0

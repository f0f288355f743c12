"""Moves pieces of any array to and from small contiguous buffers in the working precision."""

from libc.math cimport fabs, isfinite

from cyact._runtime.isa cimport DOUBLE, SINGLE, find_loop

cdef enum:
    MAX_CELL = 32  # Items. Inner axes with no more in all are too short to be a copy's rows.

copy_view = <Copy>find_loop("copy", SINGLE)
# By direction, precision and format. A half precision has none: it takes only its own format.
cdef Convert[2][4][<int>FORMATS] converters
cdef int[<int>FORMATS] itemsizes = [4, 8, 2, 2, 1, 1, 2, 4, 8, 1, 2, 4, 8]

for format, name in enumerate((
    "float32", "float64", "float16", "bfloat16", "bool",
    "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
)):
    for precision in SINGLE, DOUBLE:
        if format != precision:
            converters[0][precision][format] = <Convert>find_loop(f"read_{name}", precision)
            if format <= BFLOAT16:
                converters[1][precision][format] = <Convert>find_loop(f"write_{name}", precision)


cdef void describe(
    Operand* operand, const void* data, Format format, Precision precision, bint written
) noexcept nogil:
    # A plain array. The strides are left to the caller.
    operand.data, operand.format, operand.itemsize = <char*>data, format, itemsizes[<int>format]
    operand.swapped, operand.plain, operand.written = False, True, written
    operand.convert = converters[written][<int>precision][<int>format]


cdef inline bint is_aligned(const ArrayView* array) noexcept nogil:
    cdef int axis
    for axis in range(array.ndim):
        if array.shape[axis] > 1 and array.strides[axis] & (array.itemsize - 1):
            return False
    return not <size_t>array.data & (array.itemsize - 1)


cdef void broadcast_operand(
    Operand* operand, const ArrayView* array, int ndim, Precision precision, bint written
) noexcept nogil:
    # The array, broadcast to `ndim` axes.
    cdef int extra = ndim - array.ndim, axis
    describe(operand, array.data, array.format, precision, written)
    for axis in range(ndim):
        operand.strides[axis] = (
            array.strides[axis - extra] if axis >= extra and array.shape[axis - extra] != 1 else 0
        )
    if not array.orders:
        operand.swapped, operand.plain = array.swapped, is_aligned(array) and not array.swapped


cdef void per_row_operand(
    Operand* operand, const ArrayView* array, int ndim, const Py_ssize_t* shape,
    unsigned long long axes, Precision precision, bint written,
) noexcept nogil:
    # The array has one value, or one for each row of `shape`, with axes of length 1 anywhere.
    cdef int own = 0, axis
    broadcast_operand(operand, array, array.ndim, precision, written)
    for axis in range(ndim):
        while own < array.ndim and array.shape[own] == 1:
            own += 1
        operand.strides[axis] = 0
        if own < array.ndim and not axes >> axis & 1 and shape[axis] != 1:
            operand.strides[axis] = array.strides[own]
            own += 1


cdef void arrange(
    IterSpace* space, const Operand* operands, int count, int lead, int ndim,
    const Py_ssize_t* shape, unsigned long long axes,
) noexcept nogil:
    # Takes the axes whose bits are set, in the memory order of operand `lead`.
    cdef int[<int>MAX_AXES] order
    cdef const Py_ssize_t* strides = &operands[lead].strides[0]
    cdef int used = 0, axis, place, last, k
    cdef bint merges
    for axis in range(ndim - 1, -1, -1):
        if axes >> axis & 1 and shape[axis] != 1:
            place = used
            while place and distance(strides[order[place - 1]]) > distance(strides[axis]):
                order[place] = order[place - 1]
                place -= 1
            order[place] = axis
            used += 1

    space.ndim, space.size, space.shape[0] = 0, 1, 1
    for k in range(count):
        space.strides[0][k] = operands[k].itemsize if operands[k].data else 0
    for place in range(used):
        axis, last = order[place], space.ndim - 1
        merges = last >= 0
        for k in range(count):
            if merges and operands[k].data:
                merges = operands[k].strides[axis] == space.strides[last][k] * space.shape[last]
        if merges:
            space.shape[last] *= shape[axis]
        else:
            for k in range(count):
                space.strides[space.ndim][k] = operands[k].strides[axis] if operands[k].data else 0
            space.shape[space.ndim] = shape[axis]
            space.ndim += 1
        space.size *= shape[axis]
    if space.size <= 1:
        space.ndim, space.shape[0] = 1, space.size


cdef void move_view(
    const Operand* operand, const View2D* stored, const View2D* buffer, Py_ssize_t rows,
    Py_ssize_t columns,
) noexcept nogil:
    # The `move` functions keep the stored type, and go the way that the operand is used.
    if operand.written:
        copy_view(buffer, stored, rows, columns, operand.itemsize, operand.swapped)
    else:
        copy_view(stored, buffer, rows, columns, operand.itemsize, operand.swapped)


cdef void move_line(
    const IterSpace* space, const Operand* operands, int k, char* origin, Py_ssize_t start,
    Py_ssize_t count, char* buffer,
) noexcept nogil:
    # Items start to start + count of the space. Whole runs go together, as they may be short.
    cdef Py_ssize_t size = operands[k].itemsize, end = start + count, rows, columns, taken, j
    cdef View2D stored = View2D(NULL, 0, space.strides[0][k]), packed = View2D(buffer, 0, size)
    cdef Py_ssize_t cell = space.shape[0]  # The items of the first `depth` axes.
    cdef int depth = 1
    while depth < space.ndim - 1 and cell * space.shape[depth] <= MAX_CELL:
        cell, depth = cell * space.shape[depth], depth + 1
    while start < end:
        rows, columns = 1, min(run_left(space, start), end - start)
        taken = columns
        if space.ndim > 1 and start % cell == 0 and end - start >= cell:
            stored.row_stride, taken = space.strides[depth][k], cell
            rows = min((end - start) // cell,
                       space.shape[depth] - start // cell % space.shape[depth])
        packed.row_stride = taken * size
        j = 0
        while j < taken:  # One run of each cell.
            stored.data, packed.data = origin + offset(space, k, start + j), buffer + j * size
            move_view(&operands[k], &stored, &packed, rows, columns)
            j += columns
        start, buffer = start + rows * taken, buffer + rows * taken * size


cdef void stage_line(
    const IterSpace* space, const Operand* operands, int k, Py_ssize_t start, Py_ssize_t count,
    char* buffer, char* raw,
) noexcept nogil:
    # Like move_line, but the buffer is in the working precision. `raw` is as large, for scratch.
    cdef const Operand* operand = &operands[k]
    cdef bint packed = is_packed(space, operands, k) and run_left(space, start) >= count
    if not operand.convert:
        move_line(space, operands, k, operand.data, start, count, buffer)
        return
    if packed:
        raw = operand.data + offset(space, k, start)
    if operand.written:
        operand.convert(buffer, raw, count)
    if not packed:
        move_line(space, operands, k, operand.data, start, count, raw)
    if not operand.written:
        operand.convert(raw, buffer, count)


cdef double neumaier_sum(const double* values, Py_ssize_t count, Py_ssize_t stride) noexcept nogil:
    # Neumaier's compensated sum, whose error does not grow with the count.
    cdef double total = 0, lost = 0, term, following
    cdef Py_ssize_t i
    for i in range(count):
        term = values[i * stride]
        following = total + term
        lost += total - following + term if fabs(total) >= fabs(term) else term - following + total
        total = following
    return total + lost if isfinite(lost) else total

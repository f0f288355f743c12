"""Moves items between layouts, whatever they mean."""

from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from cyact._kernels.interface cimport View2D
from cyact._simd.memory cimport item_size, lanes, zero_of
from cyact._simd.primitives cimport (
    interleave_high, interleave_low, load, load_blocks, real, real32, real64, store, store_blocks,
)

ctypedef fused item:
    uint8_t
    uint16_t
    uint32_t
    uint64_t


cdef inline item byte_swapped(item value) noexcept nogil:
    cdef item result = 0
    cdef size_t i
    for i in range(sizeof(item)):
        result |= <item>((value >> 8 * i) & 0xFF) << 8 * (sizeof(item) - 1 - i)
    return result


cdef inline void copy_run(
    item value, const char* source, Py_ssize_t source_stride, char* target,
    Py_ssize_t target_stride, Py_ssize_t n, bint swap_bytes,
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        memcpy(&value, source + i * source_stride, sizeof(item))  # It may be unaligned.
        if swap_bytes:
            value = byte_swapped(value)
        memcpy(target + i * target_stride, &value, sizeof(item))


cdef inline void copy_bytes(const char* source, char* target, Py_ssize_t n) noexcept nogil:
    # For a short run, moves of 16 bytes cost less than a call. The last may overlap.
    cdef Py_ssize_t start
    if not 16 <= n <= 64:
        memcpy(target, source, n)
        return
    for start in range(0, 64, 16):
        memcpy(target + min(start, n - 16), source + min(start, n - 16), 16)


cdef inline void copy_rows(
    item like, View2D source, View2D target, Py_ssize_t rows, Py_ssize_t columns, bint swap_bytes
) noexcept nogil:
    cdef Py_ssize_t size = sizeof(item), row, i
    cdef bint packed = target.stride == size
    cdef const char* start
    cdef char* end
    for row in range(rows):
        start = source.data + row * source.row_stride
        end = target.data + row * target.row_stride
        # With a constant stride the compiler vectorises the copy.
        if swap_bytes and packed and source.stride == size:
            copy_run(like, start, size, end, size, columns, True)
        elif swap_bytes:
            copy_run(like, start, source.stride, end, target.stride, columns, True)
        elif packed and source.stride == size:
            copy_bytes(start, end, columns * size)
        elif packed and source.stride == 0:
            memcpy(&like, start, size)
            for i in range(columns):
                memcpy(end + i * size, &like, size)
        elif packed and source.stride == 2 * size:
            copy_run(like, start, 2 * size, end, size, columns, False)
        elif packed and source.stride == -size:
            copy_run(like, start, -size, end, size, columns, False)
        else:
            copy_run(like, start, source.stride, end, target.stride, columns, False)


cdef inline void transpose_blocks(real* v) noexcept nogil:
    # The same block of 4 vectors of floats, or of 2 of doubles, is a square.
    cdef real a, b, c, d
    if real is real32:
        a, b = interleave_low(v[0], v[2]), interleave_low(v[1], v[3])
        c, d = interleave_high(v[0], v[2]), interleave_high(v[1], v[3])
        v[2], v[3] = interleave_low(c, d), interleave_high(c, d)
    else:
        a, b = v[0], v[1]
    v[0], v[1] = interleave_low(a, b), interleave_high(a, b)


cdef inline bint transposed(
    real like, View2D by_rows, View2D by_columns, Py_ssize_t rows, Py_ssize_t columns, bint to_rows
) noexcept nogil:
    # Between contiguous rows and contiguous columns, a vector's length of rows and a block's of
    # columns at a time. Those at the edges overlap.
    cdef Py_ssize_t size = item_size(like), side = 16 // size, apart = side * by_rows.row_stride
    cdef Py_ssize_t i, j, k, row, column
    cdef char* in_rows
    cdef char* in_columns
    cdef real[4] v
    if rows < lanes(like) or columns < side or sizeof(real) < 16:
        return False
    for i in range((rows + lanes(like) - 1) // lanes(like)):
        row = min(i * lanes(like), rows - lanes(like))
        for j in range((columns + side - 1) // side):
            column = min(j * side, columns - side)
            in_rows = by_rows.data + row * by_rows.row_stride + column * size
            in_columns = by_columns.data + row * size + column * by_columns.stride
            for k in range(side):
                v[k] = (load(like, in_columns + k * by_columns.stride) if to_rows
                        else load_blocks(like, in_rows + k * by_rows.row_stride, apart))
            transpose_blocks(&v[0])
            for k in range(side):
                if to_rows:
                    store_blocks(in_rows + k * by_rows.row_stride, apart, v[k])
                else:
                    store(in_columns + k * by_columns.stride, v[k])
    return True


cdef inline bint transposed_either_way(
    real like, View2D source, View2D target, Py_ssize_t rows, Py_ssize_t columns
) noexcept nogil:
    # The vectors run along the longer side.
    if rows < columns:
        source, target, rows, columns = flipped(source), flipped(target), columns, rows
    if source.stride == target.row_stride == item_size(like):
        return transposed(like, source, target, rows, columns, False)
    return (source.row_stride == target.stride == item_size(like)
            and transposed(like, target, source, rows, columns, True))


cdef inline void deal(
    item value, char* joined, View2D apart, Py_ssize_t n, Py_ssize_t ways, bint joining
) noexcept nogil:
    # Between n short rows, one after another, and a long row for each of their columns.
    cdef Py_ssize_t size = sizeof(item), i, way
    cdef char* here
    cdef char* there
    for i in range(n):
        for way in range(ways):
            here = joined + (i * ways + way) * size
            there = apart.data + way * apart.stride + i * size
            memcpy(&value, there if joining else here, size)
            memcpy(here if joining else there, &value, size)


cdef inline bint dealt(
    View2D joined, View2D apart, Py_ssize_t rows, Py_ssize_t columns, bint joining
) noexcept nogil:
    # Rows of two or three floats are too narrow for a square, but the compiler can shuffle them.
    if not (joined.stride == apart.row_stride == 4 and joined.row_stride == 4 * columns):
        return False
    if columns == 2:
        deal(<uint32_t>0, joined.data, apart, rows, 2, joining)
    elif columns == 3:
        deal(<uint32_t>0, joined.data, apart, rows, 3, joining)
    return 2 <= columns <= 3


cdef inline View2D flipped(View2D view) noexcept nogil:
    return View2D(view.data, view.stride, view.row_stride)


cdef void copy_view(
    const View2D* origin, const View2D* destination, Py_ssize_t rows, Py_ssize_t columns,
    int itemsize, bint swap_bytes,
) noexcept nogil:
    cdef View2D source = origin[0], target = destination[0]
    if itemsize == 4 and not swap_bytes and (
        transposed_either_way(zero_of(<real32*>NULL), source, target, rows, columns)
        or dealt(source, target, rows, columns, False) or dealt(target, source, rows, columns, True)
    ):
        return
    if itemsize == 8 and not swap_bytes and transposed_either_way(
        zero_of(<real64*>NULL), source, target, rows, columns
    ):
        return
    # Go the way that is contiguous, or else the long way: starting a run costs several items.
    if (rows >= 4 if source.row_stride == target.row_stride == itemsize
            else columns < 4 and columns < rows):
        source, target, rows, columns = flipped(source), flipped(target), columns, rows
    if itemsize == 1:
        copy_rows(<uint8_t>0, source, target, rows, columns, False)
    elif itemsize == 2:
        copy_rows(<uint16_t>0, source, target, rows, columns, swap_bytes)
    elif itemsize == 4:
        copy_rows(<uint32_t>0, source, target, rows, columns, swap_bytes)
    else:
        copy_rows(<uint64_t>0, source, target, rows, columns, swap_bytes)


LOOPS = {"copy": (<size_t><void*>copy_view,) * 2}

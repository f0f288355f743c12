# Moving items between layouts, whatever they mean.

from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from cyact._kernels.interface cimport Grid
from cyact._kernels.shuffles cimport WIDEST_SQUARE, transpose_square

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
    item like, Grid source, Grid target, Py_ssize_t rows, Py_ssize_t columns, bint swap_bytes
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


cdef inline void transpose(
    Grid source, Grid target, Py_ssize_t rows, Py_ssize_t columns, int itemsize, int width
) noexcept nogil:
    # The source's rows and the target's columns are contiguous. Squares at the edges overlap.
    cdef Py_ssize_t side = width // itemsize, i, j, row, column
    for i in range((rows + side - 1) // side):
        row = min(i * side, rows - side)
        for j in range((columns + side - 1) // side):
            column = min(j * side, columns - side)
            transpose_square(
                source.data + row * source.row_stride + column * itemsize, source.row_stride,
                target.data + row * itemsize + column * target.stride, target.stride, itemsize,
                width,
            )


cdef inline void deal(
    item value, char* joined, Grid apart, Py_ssize_t n, Py_ssize_t ways, bint joining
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
    Grid joined, Grid apart, Py_ssize_t rows, Py_ssize_t columns, bint joining
) noexcept nogil:
    # Rows of two or three floats are too narrow for a square, but the compiler can shuffle them.
    if not (joined.stride == apart.row_stride == 4 and joined.row_stride == 4 * columns):
        return False
    if columns == 2:
        deal(<uint32_t>0, joined.data, apart, rows, 2, joining)
    elif columns == 3:
        deal(<uint32_t>0, joined.data, apart, rows, 3, joining)
    return 2 <= columns <= 3


cdef inline Grid flipped(Grid grid) noexcept nogil:
    return Grid(grid.data, grid.stride, grid.row_stride)


cdef void copy_grid(
    const Grid* origin, const Grid* destination, Py_ssize_t rows, Py_ssize_t columns, int itemsize,
    bint swap_bytes,
) noexcept nogil:
    cdef Grid source = origin[0], target = destination[0]
    cdef Py_ssize_t width = min(min(rows, columns) * itemsize, WIDEST_SQUARE)
    cdef bint squares = width >= 16 and itemsize >= 4 and not swap_bytes
    if squares and source.row_stride == target.stride == itemsize:
        source, target, rows, columns = flipped(source), flipped(target), columns, rows
    if squares and source.stride == target.row_stride == itemsize:
        if width == 32 and itemsize == 4:
            transpose(source, target, rows, columns, 4, 32)
        elif width == 32:
            transpose(source, target, rows, columns, 8, 32)
        elif itemsize == 4:
            transpose(source, target, rows, columns, 4, 16)
        else:
            transpose(source, target, rows, columns, 8, 16)
        return
    if itemsize == 4 and not swap_bytes and (dealt(source, target, rows, columns, False)
                                             or dealt(target, source, rows, columns, True)):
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


register("copy", <void*>copy_grid, <void*>copy_grid)

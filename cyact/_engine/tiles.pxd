from cyact._engine.row_job cimport RowJob
from cyact._kernels.interface cimport MAX_LANES, Tile, count_bits

cdef Py_ssize_t buffer_bytes(const RowJob* job, Py_ssize_t rows, Py_ssize_t entries) noexcept nogil
cdef void load_tile(
    const RowJob* job, Tile* tile, Py_ssize_t first_row, char* buffers, unsigned reads
) noexcept nogil
cdef void store_tile(
    const RowJob* job, const Tile* tile, Py_ssize_t first_row, char* buffers, unsigned writes
) noexcept nogil


cdef inline bint lies_ready(const RowJob* job, const Tile* tile, int operand) noexcept nogil:
    return job.plan.ready >> operand & 1 and (tile.horizontal or not tile.rows % MAX_LANES)


cdef inline int buffers_before(unsigned present, int operand) noexcept nogil:
    # The first is scratch, and then each operand that is present has one.
    return 1 + count_bits(present & (1 << operand) - 1)

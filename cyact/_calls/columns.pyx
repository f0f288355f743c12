"""The output layer's sums, on contiguous arrays in the working precision."""

import numpy as np

cimport numpy as cnp
from cython cimport floating

from cyact._calls.arguments cimport precision_of, size_of
from cyact._runtime.cyact_pool cimport run_tasks, thread_limit
from cyact._runtime.isa cimport SINGLE, Precision
from cyact._engine.iterator cimport ceil_divide

cnp.import_array()

cdef enum:
    TASK_ENTRIES = 32768
    FOLD = 32


cdef struct Addition:
    void* rows
    const void* addend
    Py_ssize_t entries
    Py_ssize_t columns
    Precision precision


cdef inline void add_between(
    floating* rows, const floating* addend, Py_ssize_t columns, Py_ssize_t start, Py_ssize_t end
) noexcept nogil:
    cdef Py_ssize_t column = start % columns, count, i
    while start < end:
        count = min(columns - column, end - start)
        for i in range(count):
            rows[start + i] += addend[column + i]
        start, column = start + count, 0


cdef void add_task(void* argument, Py_ssize_t index, int worker) noexcept nogil:
    cdef const Addition* job = <Addition*>argument
    cdef Py_ssize_t start = index * TASK_ENTRIES, end = min(start + TASK_ENTRIES, job.entries)
    if job.precision == SINGLE:
        add_between(<float*>job.rows, <const float*>job.addend, job.columns, start, end)
    else:
        add_between(<double*>job.rows, <const double*>job.addend, job.columns, start, end)


cdef void add_to_rows(cnp.ndarray rows, cnp.ndarray addend) noexcept:
    # `rows` is a whole number of runs, each as long as the addend.
    cdef Addition job = Addition(rows.data, addend.data, size_of(rows), size_of(addend),
                                 precision_of(rows.descr))
    with nogil:
        run_tasks(add_task, &job, ceil_divide(job.entries, TASK_ENTRIES), thread_limit(),
                  job.entries)


cdef inline void add_columns(
    const floating* rows, Py_ssize_t count, Py_ssize_t columns, double* totals
) noexcept:
    cdef Py_ssize_t row, i
    for row in range(count):
        for i in range(columns):
            totals[i] += rows[row * columns + i]


cdef int add_up_rows(cnp.ndarray rows, cnp.ndarray totals) except -1:
    # The totals are float64. BLAS's threads are at hand, but its long sums drift. So it only folds
    # a large chunk FOLD rows at a time, which is pairwise summation with a wider fan.
    cdef Py_ssize_t columns = rows.shape[1], folded = rows.shape[0] // FOLD
    if folded and size_of(rows) > TASK_ENTRIES:
        sums = np.ones(FOLD, rows.descr) @ rows[:folded * FOLD].reshape(FOLD, -1)
        add_up_rows(sums.reshape(folded, columns), totals)
        rows = rows[folded * FOLD:]
    if precision_of(rows.descr) == SINGLE:
        add_columns(<float*>rows.data, rows.shape[0], columns, <double*>totals.data)
    else:
        add_columns(<double*>rows.data, rows.shape[0], columns, <double*>totals.data)
    return 0

# Runs one of a job's tasks. `worker` is below the job's number of threads, and is not in use by
# any other thread on that job.
ctypedef void (*Task)(void* job, Py_ssize_t index, int worker) noexcept nogil

cdef int thread_limit() noexcept nogil
cdef void run_tasks(
    Task task, void* job, Py_ssize_t count, int threads, Py_ssize_t elements
) noexcept nogil

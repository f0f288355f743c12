cdef struct Queue:  # One thread's way into a job's tasks.
    int worker  # Below the job's number of threads, and not in use by another thread on that job.
    int turn  # How many threads' shares it has emptied. −1 if it works alone.
    Py_ssize_t count
    Py_ssize_t taken

# Each thread on a job calls Work once, which takes tasks from the queue until there are none.
ctypedef void (*Work)(void* job, Queue* queue) noexcept nogil
ctypedef void (*Task)(void* job, Py_ssize_t index, int worker) noexcept nogil

cdef int thread_limit() noexcept nogil
cdef Py_ssize_t next_task(Queue* queue) noexcept nogil
cdef void share_work(
    Work work, void* job, Py_ssize_t count, int threads, Py_ssize_t elements
) noexcept nogil
cdef void run_tasks(
    Task task, void* job, Py_ssize_t count, int threads, Py_ssize_t elements
) noexcept nogil

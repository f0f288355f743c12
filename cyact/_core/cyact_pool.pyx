"""The thread pool. threadpoolctl finds it by this file's name.

The caller works too, and everyone claims tasks from one counter, so nobody waits for a thread that
has not woken yet. One job runs at a time; a caller that finds the pool busy works alone.
"""

import os

from cyact._core.system cimport exchange, fetch_add, load, replace, seconds, start_thread, yield_cpu

cdef extern from "pythread.h" nogil:  # None of these needs the GIL.
    ctypedef void* PyThread_type_lock
    const int WAIT_LOCK
    PyThread_type_lock PyThread_allocate_lock()
    void PyThread_free_lock(PyThread_type_lock)
    int PyThread_acquire_lock(PyThread_type_lock, int wait)
    void PyThread_release_lock(PyThread_type_lock)

cdef enum:
    MOST_THREADS = 256
    CLOSED = 0x10000

cdef double WORTH_WAKING = 40e-6  # Less work than this is over before a sleeping thread arrives.
cdef double LINGER = 50e-6  # How long an idle worker looks out for another job before it sleeps.


cdef struct Worker:
    PyThread_type_lock alarm
    long long asleep


cdef struct Pool:
    long long busy
    long long jobs_posted
    long long gate  # How many workers are on the job, plus CLOSED once no more may join.
    long long next_task
    long long started
    Task task
    void* job
    Py_ssize_t count
    int threads
    Worker workers[<int>MOST_THREADS]


cdef Pool pool
cdef long long limit = 1


def set_limit(threads):
    exchange(&limit, threads)


def get_limit():
    return load(&limit)


cdef int thread_limit() noexcept nogil:
    return <int>min(load(&limit), <long long>MOST_THREADS)


def forget_workers():
    # A forked child has none of its parent's threads, whatever they were doing.
    pool.busy, pool.started, pool.gate = 0, 0, CLOSED


forget_workers()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=forget_workers)


cdef void take_tasks(int worker) noexcept nogil:
    cdef long long index = fetch_add(&pool.next_task, 1)
    while index < pool.count:
        pool.task(pool.job, index, worker)
        index = fetch_add(&pool.next_task, 1)


cdef void join_job(int worker) noexcept nogil:
    cdef long long inside = load(&pool.gate)
    while inside < CLOSED:
        if replace(&pool.gate, inside, inside + 1):
            if worker < pool.threads:
                take_tasks(worker)
            fetch_add(&pool.gate, -1)
            return
        inside = load(&pool.gate)


cdef void work(void* argument) noexcept nogil:
    cdef Worker* me = <Worker*>argument
    cdef long long seen
    cdef double deadline
    while True:
        seen = load(&pool.jobs_posted)
        join_job(<int>(me - &pool.workers[0]) + 1)
        deadline = seconds() + LINGER
        while load(&pool.jobs_posted) == seen and seconds() < deadline:
            yield_cpu()
        if load(&pool.jobs_posted) == seen:  # A job posted just now goes on without us.
            exchange(&me.asleep, True)
            PyThread_acquire_lock(me.alarm, WAIT_LOCK)


cdef bint start_worker(Worker* worker) noexcept nogil:
    worker.asleep, worker.alarm = False, PyThread_allocate_lock()
    if not worker.alarm:
        return False
    PyThread_acquire_lock(worker.alarm, WAIT_LOCK)
    if start_thread(work, worker):
        return True
    PyThread_release_lock(worker.alarm)
    PyThread_free_lock(worker.alarm)
    return False


cdef void wake(int workers) noexcept nogil:
    cdef int i
    for i in range(workers):
        if i < pool.started:
            if exchange(&pool.workers[i].asleep, False):
                PyThread_release_lock(pool.workers[i].alarm)
        elif start_worker(&pool.workers[i]):
            pool.started += 1
        else:
            return


cdef void run_tasks(Task task, void* job, Py_ssize_t count, int threads) noexcept nogil:
    cdef Py_ssize_t index
    cdef double start, work_left
    threads = <int>min(threads, count)
    if threads < 2 or not replace(&pool.busy, False, True):
        for index in range(count):
            task(job, index, 0)
        return

    pool.task, pool.job, pool.count, pool.threads, pool.next_task = task, job, count, threads, 1
    exchange(&pool.gate, 0)
    fetch_add(&pool.jobs_posted, 1)
    # The first task shows what the rest will cost, for any function on any machine.
    start = seconds()
    task(job, 0, 0)
    work_left = (seconds() - start) * (count - load(&pool.next_task))
    wake(<int>min(threads - 1, work_left / WORTH_WAKING))
    take_tasks(0)
    fetch_add(&pool.gate, CLOSED)
    while load(&pool.gate) != CLOSED:
        yield_cpu()
    exchange(&pool.busy, False)

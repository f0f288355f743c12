"""The thread pool. threadpoolctl finds it by this file's name.

Each thread starts on its own share of the tasks, which its cache may hold from the job before, and
then steals from the others. The caller works too, so nobody waits for a thread that has not woken
yet. One job runs at a time; a caller that finds the pool busy works alone.
"""

import os

from libc.limits cimport LLONG_MAX

from cyact._runtime.placement cimport take_cpu
from cyact._runtime.system cimport (
    Thread, exchange, fetch_add, join_thread, load, nanoseconds, relax, replace, start_thread,
    yield_cpu,
)

cdef extern from "pythread.h" nogil:  # None of these needs the GIL.
    ctypedef void* PyThread_type_lock
    const int WAIT_LOCK
    PyThread_type_lock PyThread_allocate_lock()
    void PyThread_free_lock(PyThread_type_lock)
    int PyThread_acquire_lock(PyThread_type_lock, int wait)
    void PyThread_release_lock(PyThread_type_lock)

cdef enum:
    MAX_THREADS = 256
    CLOSED = 0x10000
    ALONE = -1
    SURELY_SHARED = 1 << 16  # Elements. A smaller job is posted if timings show it to be worth it.

# Times are in nanoseconds.
cdef long long WORTH_SHARING = 2_500  # Less work gains less than passing cache lines around costs.
cdef long long WORTH_WAKING = 40_000  # Less work is over before a sleeping thread arrives.
cdef long long MIN_LINGER = 5_000  # In a run, an idle worker looks out for a job for this long,
cdef long long MAX_LINGER = 50_000  # or up to this long. Jobs with shorter gaps make a run.
cdef double FASTEST = 0.1  # No loop takes less for an element.


cdef struct Worker:
    PyThread_type_lock alarm
    long long asleep
    bint stopped
    Thread thread


cdef struct Share:
    long long next_task
    long long end
    char padding[112]  # So that no two are on one cache line.


cdef struct Pool:
    long long busy
    long long jobs_posted
    long long gate  # How many workers are on the job, plus CLOSED once no more may join.
    long long started
    Work work
    void* job
    int threads
    long long linger_until
    long long start
    long long last_end
    long long linger
    Py_ssize_t elements
    double cost  # For an element of the last job that was timed.
    bint posted
    bint in_run
    double streak  # The work in this run.
    Share shares[<int>MAX_THREADS]
    long long cpus[<int>MAX_THREADS]
    Worker workers[<int>MAX_THREADS]


cdef Pool pool
cdef long long limit = 1


def set_limit(threads):
    exchange(&limit, threads)


def get_limit():
    return load(&limit)


cdef int thread_limit() noexcept nogil:
    return <int>min(load(&limit), <long long>MAX_THREADS)


def stop_workers():
    # Python warns of a fork with other threads alive. The next large call starts them again.
    cdef Worker* worker
    if not replace(&pool.busy, False, True):  # Another thread is in a call, and needs them.
        return
    while pool.started:
        pool.started -= 1
        worker = &pool.workers[pool.started]
        while not exchange(&worker.asleep, False):
            yield_cpu()
        worker.stopped = True
        PyThread_release_lock(worker.alarm)
        join_thread(worker.thread)
        free_alarm(worker)
    exchange(&pool.busy, False)


def forget_workers():
    # A forked child has none of its parent's threads, whatever they were doing.
    pool.busy, pool.started, pool.gate = 0, 0, CLOSED


forget_workers()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=stop_workers, after_in_child=forget_workers)


cdef void join_job(int worker) noexcept nogil:
    cdef Queue queue = Queue(worker, 0, 0, 0)
    cdef long long inside = load(&pool.gate)
    while inside < CLOSED:
        if replace(&pool.gate, inside, inside + 1):
            if worker < pool.threads:
                pool.work(pool.job, &queue)
            fetch_add(&pool.gate, -1)
            return
        inside = load(&pool.gate)


cdef inline void wait_a_moment(bint keep_cpu) noexcept nogil:
    if keep_cpu:
        relax()
    else:
        yield_cpu()


cdef bint linger(long long seen, bint has_own_cpu) noexcept nogil:
    # Whether another job came. A worker that yielded to a spinning BLAS thread would wait out that
    # thread's time slice, and miss jobs. One that sleeps gets the CPU back as it wakes.
    cdef long long deadline = nanoseconds() + MAX_LINGER
    while load(&pool.jobs_posted) == seen:
        if nanoseconds() > min(deadline, load(&pool.linger_until)):
            return False
        wait_a_moment(has_own_cpu)
    return True


cdef void* serve(void* argument) noexcept nogil:
    cdef Worker* me = <Worker*>argument
    cdef int worker = <int>(me - &pool.workers[0]) + 1
    cdef long long seen
    cdef bint has_own_cpu
    while not me.stopped:
        has_own_cpu = take_cpu(pool.cpus, worker)
        seen = load(&pool.jobs_posted)
        join_job(worker)
        if not linger(seen, has_own_cpu):  # A job posted just now goes on without us.
            exchange(&me.asleep, True)
            PyThread_acquire_lock(me.alarm, WAIT_LOCK)
    return NULL


cdef void free_alarm(Worker* worker) noexcept nogil:
    PyThread_release_lock(worker.alarm)
    PyThread_free_lock(worker.alarm)


cdef bint start_worker(Worker* worker) noexcept nogil:
    worker.asleep, worker.stopped, worker.alarm = False, False, PyThread_allocate_lock()
    if not worker.alarm:
        return False
    PyThread_acquire_lock(worker.alarm, WAIT_LOCK)
    if start_thread(&worker.thread, serve, worker):
        return True
    free_alarm(worker)
    return False


cdef void wake(int threads, double work) noexcept nogil:
    cdef int i
    for i in range(<int>min(threads - 1, work / WORTH_WAKING)):
        if i < pool.started:
            if load(&pool.workers[i].asleep) and exchange(&pool.workers[i].asleep, False):
                PyThread_release_lock(pool.workers[i].alarm)
        elif start_worker(&pool.workers[i]):
            pool.started += 1
        else:
            return


cdef void post_job(Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t index
    for index in range(pool.threads):
        pool.shares[index].next_task = max(count * index // pool.threads, 1)
        pool.shares[index].end = count * (index + 1) // pool.threads
    take_cpu(pool.cpus, 0)
    exchange(&pool.linger_until, LLONG_MAX)
    exchange(&pool.gate, 0)
    fetch_add(&pool.jobs_posted, 1)
    pool.posted = True

    # Workers linger, so a run of short jobs pays too. They linger only as long as this run's gaps
    # call for, since a matrix product that comes next must wait for their CPUs.
    cdef long long gap = pool.start - pool.last_end
    if gap <= MAX_LINGER:
        pool.linger = max(pool.linger, MIN_LINGER, 2 * gap)
    else:  # If the last job was a lone one, this may be too.
        pool.streak, pool.linger = 0, MIN_LINGER if pool.in_run else 0
    pool.in_run = gap <= MAX_LINGER


cdef void close_job() noexcept nogil:
    # A yield may cost a whole time slice, and the workers' last tasks are usually about to end.
    fetch_add(&pool.gate, CLOSED)
    cdef long long deadline = nanoseconds() + MAX_LINGER
    while load(&pool.gate) != CLOSED:
        wait_a_moment(nanoseconds() < deadline)
    pool.last_end = nanoseconds()
    exchange(&pool.linger_until, pool.last_end + pool.linger)


cdef void call_for_help(Queue* queue) noexcept nogil:
    # The caller's first task shows what the rest will cost, for any function on any machine.
    cdef double rest = <double>(nanoseconds() - pool.start) * (queue.count - 1)
    pool.cost = rest / pool.elements
    if not pool.posted:
        if rest < 2 * WORTH_SHARING:  # Workers would come late.
            queue.turn = ALONE
            return
        post_job(queue.count)
    pool.streak += rest
    wake(pool.threads, pool.streak)


cdef Py_ssize_t next_task(Queue* queue) noexcept nogil:
    # −1 when there are none left.
    cdef Share* share
    cdef long long index
    queue.taken += 1
    if queue.worker == 0 and queue.taken == 2 and queue.turn != ALONE:
        call_for_help(queue)
    if queue.turn == ALONE:
        return queue.taken - 1 if queue.taken <= queue.count else -1
    if queue.worker == 0 and queue.taken == 1:
        return 0
    while queue.turn < pool.threads:
        share = &pool.shares[(queue.worker + queue.turn) % pool.threads]
        if load(&share.next_task) < share.end:
            index = fetch_add(&share.next_task, 1)
            if index < share.end:
                return index
        queue.turn += 1
    return -1


cdef void share_work(
    Work work, void* job, Py_ssize_t count, int threads, Py_ssize_t elements
) noexcept nogil:
    cdef Queue queue = Queue(0, 0, count, 0)
    threads = <int>min(threads, count)
    if threads < 2 or not replace(&pool.busy, False, True):
        queue.turn = ALONE
        work(job, &queue)
        return

    pool.work, pool.job, pool.threads, pool.posted = work, job, threads, False
    pool.elements, pool.start = max(elements, 1), nanoseconds()
    if elements >= SURELY_SHARED or elements * pool.cost >= WORTH_SHARING:
        post_job(count)
        wake(threads, pool.streak + elements * FASTEST)
        pool.start = nanoseconds()
    work(job, &queue)
    if pool.posted:
        close_job()
    exchange(&pool.busy, False)


cdef struct TaskList:
    Task task
    void* job


cdef void take_tasks(void* argument, Queue* queue) noexcept nogil:
    cdef const TaskList* tasks = <TaskList*>argument
    cdef Py_ssize_t index
    while (index := next_task(queue)) >= 0:
        tasks.task(tasks.job, index, queue.worker)


cdef void run_tasks(
    Task task, void* job, Py_ssize_t count, int threads, Py_ssize_t elements
) noexcept nogil:
    # For tasks that share nothing, not even the setting of a floating-point mode.
    cdef TaskList tasks = TaskList(task, job)
    if count == 1:  # A small call would notice the queue.
        task(job, 0, 0)
    else:
        share_work(take_tasks, &tasks, count, threads, elements)

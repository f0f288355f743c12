# Keeps the pool's threads on different CPUs. While a BLAS's threads spin, no CPU looks idle, and
# Linux may wake a worker on its caller's CPU and leave it there. Other systems are left to decide.

cdef extern from *:
    """
    #ifdef __linux__
    #include <sched.h>
    #define cyact_current_cpu() sched_getcpu()
    #define cyact_get_affinity(set) (!sched_getaffinity(0, sizeof(cpu_set_t), set))
    #define cyact_set_affinity(set) (!sched_setaffinity(0, sizeof(cpu_set_t), set))
    #define cyact_exclude_cpu(set, cpu) CPU_CLR(cpu, set)
    #define cyact_count_cpus(set) CPU_COUNT(set)
    typedef cpu_set_t cyact_cpus;
    #else
    #define cyact_current_cpu() (-1)
    #define cyact_get_affinity(set) 0
    #define cyact_set_affinity(set) 0
    #define cyact_exclude_cpu(set, cpu)
    #define cyact_count_cpus(set) 0
    typedef int cyact_cpus;
    #endif
    """
    ctypedef struct Cpus "cyact_cpus":
        pass

    int current_cpu "cyact_current_cpu"() noexcept nogil
    bint get_affinity "cyact_get_affinity"(Cpus* cpus) noexcept nogil
    bint set_affinity "cyact_set_affinity"(const Cpus* cpus) noexcept nogil
    void exclude_cpu "cyact_exclude_cpu"(Cpus* cpus, long long cpu) noexcept nogil
    int count_cpus "cyact_count_cpus"(const Cpus* cpus) noexcept nogil

from cyact._runtime.system cimport exchange, load


cdef inline bint move_off(long long* taken, int count) noexcept nogil:
    # Narrowing a thread's affinity moves it at once. It stays there when that is undone.
    cdef Cpus allowed, vacant
    cdef int k
    if not get_affinity(&allowed):
        return False
    vacant = allowed
    for k in range(count):
        exclude_cpu(&vacant, load(&taken[k]))
    return count_cpus(&vacant) > 0 and set_affinity(&vacant) and set_affinity(&allowed)


cdef inline bint take_cpu(long long* cpus, int me) noexcept nogil:
    # cpus[k] is where thread k last ran. Each gives way to those before it. False if it cannot.
    cdef long long cpu = current_cpu()
    cdef bint alone = True
    cdef int k
    for k in range(me if cpu >= 0 else 0):
        if load(&cpus[k]) == cpu:
            alone = move_off(cpus, me)
            cpu = current_cpu()
            break
    if load(&cpus[me]) != cpu:  # A write would take the cache line from the others.
        exchange(&cpus[me], cpu)
    return alone

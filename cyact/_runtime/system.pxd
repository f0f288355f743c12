# What threads need from the compiler and the OS.

cdef extern from *:
    """
    #if defined(_MSC_VER) && !defined(__clang__)
    #include <intrin.h>
    #define cyact_load(p) _InterlockedOr64(p, 0)
    #define cyact_exchange(p, value) _InterlockedExchange64(p, value)
    #define cyact_fetch_add(p, value) _InterlockedExchangeAdd64(p, value)
    #define cyact_replace(p, old, value) (_InterlockedCompareExchange64(p, value, old) == (old))
    #else
    #define cyact_load(p) __atomic_load_n(p, __ATOMIC_SEQ_CST)
    #define cyact_exchange(p, value) __atomic_exchange_n(p, value, __ATOMIC_SEQ_CST)
    #define cyact_fetch_add(p, value) __atomic_fetch_add(p, value, __ATOMIC_SEQ_CST)
    #define cyact_replace(p, old, value) __sync_bool_compare_and_swap(p, old, value)
    #endif

    #if defined(__x86_64__) && defined(__GNUC__)
    #define cyact_relax() __builtin_ia32_pause()
    #elif defined(__aarch64__) && defined(__GNUC__)
    #define cyact_relax() __asm__ volatile("yield")
    #elif defined(_WIN32)
    #define cyact_relax() YieldProcessor()
    #else
    #define cyact_relax()
    #endif

    #ifdef _WIN32
    #define WIN32_LEAN_AND_MEAN
    #include <windows.h>
    #include <process.h>
    #define cyact_yield() SwitchToThread()
    typedef int cyact_thread;  /* Threads are joined only before a fork, which Windows lacks. */
    #define cyact_join_thread(thread) (void)(thread)
    static inline int cyact_start_thread(cyact_thread* t, void* (*run)(void*), void* argument) {
        return _beginthread((void (*)(void*))run, 0, argument) != (uintptr_t)-1;
    }
    static inline long long cyact_nanoseconds(void) {
        LARGE_INTEGER ticks, rate;
        QueryPerformanceCounter(&ticks);
        QueryPerformanceFrequency(&rate);
        return (long long)(1e9 * ticks.QuadPart / rate.QuadPart);
    }
    #else
    #include <pthread.h>
    #include <sched.h>
    #include <time.h>
    #define cyact_yield() sched_yield()
    typedef pthread_t cyact_thread;
    #define cyact_join_thread(thread) pthread_join(thread, NULL)
    #define cyact_start_thread(thread, run, argument) (!pthread_create(thread, NULL, run, argument))
    static inline long long cyact_nanoseconds(void) {
        struct timespec now;
        clock_gettime(CLOCK_MONOTONIC, &now);
        return now.tv_sec * 1000000000LL + now.tv_nsec;
    }
    #endif
    """
    long long load "cyact_load"(long long* atomic) noexcept nogil
    long long exchange "cyact_exchange"(long long* atomic, long long value) noexcept nogil
    long long fetch_add "cyact_fetch_add"(long long* atomic, long long value) noexcept nogil
    bint replace "cyact_replace"(long long* atomic, long long old, long long value) noexcept nogil

    ctypedef struct Thread "cyact_thread":
        pass

    # Python's own call for this reads interpreter state, and the GIL may not be ours.
    bint start_thread "cyact_start_thread"(
        Thread* thread, void* (*run)(void*) noexcept nogil, void* argument
    ) noexcept nogil
    void join_thread "cyact_join_thread"(Thread thread) noexcept nogil
    void yield_cpu "cyact_yield"() noexcept nogil
    void relax "cyact_relax"() noexcept nogil  # A turn of a spin loop, which keeps the CPU.
    long long nanoseconds "cyact_nanoseconds"() noexcept nogil

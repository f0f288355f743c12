"""A bounded cache of freed results, behind NumPy's allocator hook (NEP 49), and scratch space.

malloc gives large blocks back to the OS, and faulting their pages in again costs more than the
math. Blocks come from NumPy's default allocator, which advises huge pages. NumPy tells tracemalloc.
"""

from cpython.mem cimport PyMem_RawMalloc
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New
from cpython.ref cimport PyObject
from libc.string cimport memcpy, memmove, memset, strcpy

from cyact._runtime.system cimport exchange, fetch_add, replace, yield_cpu

cdef extern from *:
    """
    #define NPY_TARGET_VERSION NPY_2_0_API_VERSION  /* Some versions' default hides the hook. */
    #include "numpy/arrayobject.h"
    """
    ctypedef struct PyDataMemAllocator:
        void* ctx
        void* (*malloc)(void* ctx, size_t size) noexcept
        void* (*calloc)(void* ctx, size_t count, size_t size) noexcept
        void* (*realloc)(void* ctx, void* data, size_t size) noexcept
        void (*free)(void* ctx, void* data, size_t size) noexcept

    ctypedef struct PyDataMem_Handler:
        char name[127]
        unsigned char version
        PyDataMemAllocator allocator

    PyObject* PyDataMem_DefaultHandler
    object PyDataMem_GetHandler()
    object PyDataMem_SetHandler(PyObject* handler)
    int _import_array() except -1

cdef enum:
    # Results start on a page. A load waits for an earlier store whose address ends in the same 12
    # bits (4K aliasing), and so none lies just ahead of another, or of an array that malloc mapped.
    PAGE = 4096
    PADDING = PAGE + 64  # Room for a header, and to align.
    HUGE = 4 << 20  # From this size NumPy advises huge pages.
    SLOTS = 2048


cdef struct Header:  # Just before a block's data.
    void* allocation
    size_t capacity
    size_t size  # Of the array in it.
    size_t spare  # What it has beyond the capacity that a new block would have had.


cdef struct Slot:
    Header* block
    size_t capacity  # A copy, so that a search touches no block.


cdef struct Cache:
    long long locked
    long long blocks_made
    size_t limit  # On idle + spare.
    size_t idle  # Bytes in the slots.
    size_t spare  # Of all the blocks in use.
    int count
    Slot slots[<int>SLOTS]  # The most recently freed is last.


cdef Cache cache
cdef PyDataMemAllocator* numpy_allocator


cdef inline void lock() noexcept:
    # For free-threaded Python. A holder is attached to the interpreter and calls none of it, so
    # a fork, which first stops all such threads, never copies a held lock.
    while not replace(&cache.locked, False, True):
        yield_cpu()


cdef inline void unlock() noexcept:
    exchange(&cache.locked, False)


cdef Header* remove(int index) noexcept:
    cdef Slot slot = cache.slots[index]
    cache.count -= 1
    cache.idle -= slot.capacity
    memmove(&cache.slots[index], &cache.slots[index + 1], (cache.count - index) * sizeof(Slot))
    return slot.block


cdef void release(Header* block) noexcept:
    numpy_allocator.free(numpy_allocator.ctx, block.allocation, block.capacity + PADDING)


cdef void release_oldest() noexcept:
    # Called with the lock, which it lets go of meanwhile, since unmapping is slow.
    cdef Header* block = remove(0)
    unlock()
    release(block)
    lock()


cdef void release_all() noexcept:
    lock()
    while cache.count:
        release_oldest()
    unlock()


cdef size_t size_class(size_t size) noexcept:
    # Eight to each doubling, so that a block also serves a result that has grown a little.
    cdef size_t step = 1
    while step <= size // 16:
        step *= 2
    return (size + step - 1) // step * step


cdef inline size_t left_of(size_t budget) noexcept:
    return budget - min(cache.spare, budget)


cdef Header* reuse(size_t capacity) noexcept:
    # The latest block that is not much too large, which the CPU may still have cached, or else the
    # best fit. Results that live long must not tie up much, so both have a budget of spare bytes.
    cdef Header* block = NULL
    cdef int index, best = -1
    lock()
    cdef size_t good = capacity + min(left_of(cache.limit // 8), cache.limit // 24)
    cdef size_t most = capacity + left_of(cache.limit // 4)
    for index in reversed(range(cache.count)):
        if capacity <= cache.slots[index].capacity <= most:
            best, most = index, cache.slots[index].capacity - 1
            if most < good:
                break
    if best >= 0:
        block = remove(best)
        block.spare = block.capacity - capacity
        cache.spare += block.spare
    unlock()
    return block


cdef Header* new_block(size_t capacity) noexcept:
    # Arrays at the same place in their huge pages compete for cache sets, so these are staggered.
    cdef size_t padding = PADDING + (capacity >= HUGE) * fetch_add(&cache.blocks_made, 1) % 8 * PAGE
    cdef void* allocation = numpy_allocator.malloc(numpy_allocator.ctx, capacity + padding)
    if not allocation:
        return NULL
    cdef Header* block = <Header*>((<size_t>allocation + padding) // PAGE * PAGE) - 1
    block[0] = Header(allocation, capacity, 0, 0)
    return block


cdef void* take(void* context, size_t size) noexcept:
    cdef size_t capacity = size_class(size)
    cdef Header* block = reuse(capacity) if size >= LARGE_RESULT else NULL
    if not block:
        block = new_block(capacity)
    if not block:
        release_all()
        block = new_block(size)
    if not block:
        return NULL
    block.size = size
    return block + 1


cdef void give_back(void* context, void* data, size_t size) noexcept:
    if not data:
        return
    cdef Header* block = <Header*>data - 1
    lock()
    cache.spare -= block.spare
    while block.capacity >= LARGE_RESULT and block.capacity + cache.spare <= cache.limit:
        if cache.count < SLOTS and block.capacity + cache.spare + cache.idle <= cache.limit:
            cache.slots[cache.count] = Slot(block, block.capacity)
            cache.count += 1
            cache.idle += block.capacity
            unlock()
            return
        release_oldest()
    unlock()
    release(block)


cdef void* take_zeros(void* context, size_t count, size_t size) noexcept:
    cdef void* data = take(context, count * size)  # NumPy has checked the product.
    return memset(data, 0, count * size) if data else NULL


cdef void* resize(void* context, void* data, size_t size) noexcept:
    cdef void* moved = take(context, size)
    if moved and data:
        memcpy(moved, data, min(size, (<Header*>data - 1).size))
        give_back(context, data, 0)
    return moved


_import_array()
numpy_allocator = &(
    <PyDataMem_Handler*>PyCapsule_GetPointer(<object>PyDataMem_DefaultHandler, "mem_handler")
).allocator
cdef PyDataMem_Handler handler  # Static, like the cache, since results may outlive this module.
strcpy(handler.name, "cyact")
handler.version = 1
handler.allocator = PyDataMemAllocator(NULL, take, take_zeros, resize, give_back)
cdef object capsule = PyCapsule_New(&handler, "mem_handler", NULL)


cdef bint enter_cache() except -1:
    # Until leave_cache, this thread's new arrays use the cache. False if the user has a handler.
    if PyDataMem_GetHandler() is not <object>PyDataMem_DefaultHandler:
        return False
    PyDataMem_SetHandler(<PyObject*>capsule)
    return True


cdef int leave_cache() except -1:
    PyDataMem_SetHandler(PyDataMem_DefaultHandler)
    return 0


cdef void* new_scratch(size_t size) except NULL nogil:
    # Unlike malloc, Python's raw allocator shows in tracemalloc. It needs no GIL either.
    cdef void* memory = PyMem_RawMalloc(size)
    if not memory:
        with gil:
            release_all()
            memory = PyMem_RawMalloc(size)
            if not memory:
                raise MemoryError(f"cannot allocate {size} bytes of scratch space")
    return memory


def set_cache_limit(size_t limit) -> None:
    lock()
    cache.limit = limit
    while cache.count and cache.idle + cache.spare > cache.limit:
        release_oldest()
    unlock()


def cache_state() -> dict:
    """The limit, the bytes that wait for reuse, and the spare bytes in the blocks of results."""
    lock()
    cdef size_t limit = cache.limit, idle = cache.idle, spare = cache.spare
    unlock()
    return {"limit": limit, "idle": idle, "spare": spare}

# cython: cdivision=True, boundscheck=False, wraparound=False
# The loop of every element-wise kernel. It is inlined around a formula, which is called through a
# pointer that the compiler knows.
#
# A call may have two more inputs: a shift, which is added to the first, and then a factor for the
# outputs. Branches on them cost next to nothing, and so one loop is f, biased f and gated f.

from libc.string cimport memcpy

from cyact._kernels.interface cimport MAX_ARRAYS, MAX_PARAMETERS
from cyact._math.arithmetic cimport is_below
from cyact._simd.folding cimport lane_sum
from cyact._simd.memory cimport (
    even_bfloat16, item_size, lanes, load_up_to, odd_bfloat16, paired_bfloat16, prefetch,
    store_up_to, unlikely, zero_of,
)
from cyact._simd.primitives cimport (
    HAS_FMA, any_nonzero, lane_numbers, load, load_float16, pinned, real, real32, real64, store,
    store_float16, stream, stream_blocks, widened_sum, zero_unless,
)

ctypedef void (*Formula32)(const real32* inputs, real32* outputs, const double* p) noexcept nogil
ctypedef void (*Formula64)(const real64* inputs, real64* outputs, const double* p) noexcept nogil

cdef enum:
    MAX_TURN = 8  # Vectors.
    SHIFT = MAX_ARRAYS  # Places among a loop's addresses, after the inputs and the outputs.
    FACTOR
    PLACES


cdef struct Map:
    void* formula
    void* scaling  # A formula of the factor, which changes the outputs. May be NULL.
    int inputs
    int outputs
    int parameters
    bint may_sum
    bint shifted  # The compiler need not know these two.
    bint scaled


cdef inline void take_addresses(Map map, char** given, char** arrays) noexcept nogil:
    # Copies, which the compiler knows no store will change.
    cdef int k
    for k in range(map.inputs):
        arrays[k] = given[k]
    arrays[<int>SHIFT], arrays[<int>FACTOR] = given[map.inputs], given[map.inputs + map.shifted]
    for k in range(map.inputs, map.inputs + map.outputs):
        arrays[k] = given[k + map.shifted + map.scaled]


cdef inline void call(
    void* formula, const real* inputs, real* outputs, const double* parameters
) noexcept nogil:
    if real is real32:
        (<Formula32>formula)(inputs, outputs, parameters)
    else:
        (<Formula64>formula)(inputs, outputs, parameters)


cdef inline void evaluate(
    Map map, char** arrays, Py_ssize_t at, int vectors, Py_ssize_t count, const double* parameters,
    real* outputs,
) noexcept nogil:
    # Some vectors of `count` numbers. Each has room for two outputs.
    cdef real like = zero_of(outputs), factor
    cdef real[<int>MAX_TURN] shifted
    cdef real[<int>MAX_ARRAYS] inputs
    cdef const char* first = arrays[0] + at
    cdef int v, k
    if unlikely(map.shifted):
        for v in range(vectors):
            shifted[v] = (load_up_to(like, first + v * sizeof(real), count)
                          + load_up_to(like, arrays[<int>SHIFT] + at + v * sizeof(real), count))
        first = <char*>&shifted[0]
    for v in range(vectors):
        inputs[0] = load_up_to(like, first + v * sizeof(real), count)
        for k in range(1, map.inputs):
            inputs[k] = load_up_to(like, arrays[k] + at + v * sizeof(real), count)
        call(map.formula, &inputs[0], outputs + 2 * v, parameters)
    if map.scaled:
        for v in range(vectors):
            factor = load_up_to(like, arrays[<int>FACTOR] + at + v * sizeof(real), count)
            call(map.scaling, &factor, outputs + 2 * v, parameters)


cdef inline real64 sum_of_four(const real* outputs) noexcept nogil:
    # Widening is slow, so floats are first added in pairs, unless that overflows.
    cdef real total = (outputs[0] + outputs[2]) + (outputs[4] + outputs[6])
    cdef real64 wide = widened_sum(total)
    if real is real32 and unlikely(any_nonzero(total - total)):
        wide = ((widened_sum(outputs[0]) + widened_sum(outputs[2]))
                + (widened_sum(outputs[4]) + widened_sum(outputs[6])))
    return wide


cdef inline void store_turn(
    Map map, char* target, const real* outputs, int vectors, bint streaming
) noexcept nogil:
    cdef int k
    if streaming and map.outputs == 2:
        for k in range(vectors):
            stream_blocks(target + k * sizeof(real), outputs[2 * k])
    elif streaming:
        for k in range(vectors):
            stream(target + k * sizeof(real), outputs[2 * k])
    else:
        for k in range(vectors):
            store(target + k * sizeof(real), outputs[2 * k])


cdef inline void fetch_inputs(
    Map map, char** arrays, Py_ssize_t at, Py_ssize_t size
) noexcept nogil:
    # Streamed stores hold up the CPU's own prefetching.
    cdef Py_ssize_t line
    cdef int k
    for line in range((size + 63) // 64):
        for k in range(map.inputs):
            prefetch(arrays[k] + at + 4096 + 64 * line)
        if map.scaled:
            prefetch(arrays[<int>FACTOR] + at + 4096 + 64 * line)


cdef inline int turn_for(Map map, real** like, bint is_rare) noexcept nogil:
    # How many vectors. Short ones need more, as far as there are registers: NEON has twice SSE2's.
    # Rare parameters do not repay as much code.
    if map.inputs >= 3 and not map.may_sum:
        return 2 if is_rare else 4
    return MAX_TURN if sizeof(real) == 16 and map.inputs <= 1 + HAS_FMA and not is_rare else 4


cdef inline double map_vectors(
    Map map, int turn, real** given, Py_ssize_t n, const double* given_parameters, bint streaming
) noexcept nogil:
    # An ElementLoop. It computes a turn of several vectors before it stores any, so that the
    # compiler can interleave them and hide their latency. Turns are summed in double precision.
    cdef real like = zero_of(given[0])
    cdef Py_ssize_t width = sizeof(real), size = n * item_size(like), at = 0, count
    cdef char* arrays[<int>PLACES]
    cdef double[<int>MAX_PARAMETERS] parameters
    cdef real[2 * <int>MAX_TURN] a
    cdef real64 total = widened_sum(like)
    cdef int k
    take_addresses(map, <char**>given, arrays)
    for k in range(map.parameters):
        parameters[k] = given_parameters[k]
    cdef bint summed = map.may_sum and not arrays[map.inputs]

    while at + turn * width <= size:
        evaluate(map, arrays, at, turn, lanes(like), &parameters[0], &a[0])
        if summed:
            total += sum_of_four(&a[0]) + sum_of_four(&a[8]) if turn == 8 else sum_of_four(&a[0])
        else:
            store_turn(map, arrays[map.inputs] + at, &a[0], turn, streaming)
        if map.outputs == 2:
            store_turn(map, arrays[map.inputs + 1] + at, &a[1], turn, streaming)
        if streaming:
            fetch_inputs(map, arrays, at, turn * width)
        at += turn * width

    while at < size:
        count = <size_t>(size - at) // item_size(like)
        evaluate(map, arrays, at, 1, count, &parameters[0], &a[0])
        if summed:
            total += widened_sum(zero_unless(is_below(lane_numbers(like), count), a[0]))
        else:
            store_up_to(arrays[map.inputs] + at, a[0], count)
        if map.outputs == 2:
            store_up_to(arrays[map.inputs + 1] + at, a[1], count)
        at += width
    return lane_sum(total) if summed else 0


# A turn of a half type is two vectors of it, and so four of floats. It is bfloat16 if `brain`.

cdef inline void load_halves(const char* source, bint brain, real32* floats) noexcept nogil:
    cdef real32 like = zero_of(floats)
    cdef int v
    if brain:
        for v in range(2):
            floats[2 * v] = even_bfloat16(load(like, source + v * sizeof(real32)))
            floats[2 * v + 1] = odd_bfloat16(load(like, source + v * sizeof(real32)))
    else:  # Unpinned, clang would compare them as float16, one by one.
        for v in range(4):
            floats[v] = pinned(load_float16(like, source + v * sizeof(real32) // 2))


cdef inline void store_halves(char* target, bint brain, const real32* floats) noexcept nogil:
    cdef int v
    if brain:
        for v in range(2):
            store(target + v * sizeof(real32), paired_bfloat16(floats[2 * v], floats[2 * v + 1]))
    else:
        for v in range(4):
            store_float16(target + v * sizeof(real32) // 2, floats[v])


cdef inline void turn_of_halves(
    Map map, char** arrays, Py_ssize_t at, const double* parameters, bint brain
) noexcept nogil:
    cdef real32[4] first, other, results
    cdef real32[2] inputs
    cdef int v
    load_halves(arrays[0] + at, brain, &first[0])
    if map.shifted or map.inputs == 2:
        load_halves(arrays[1 if map.inputs == 2 else <int>SHIFT] + at, brain, &other[0])
        for v in range(4 if map.inputs == 1 else 0):
            first[v] += other[v]
    for v in range(4):
        inputs[0], inputs[1] = first[v], other[v] if map.inputs == 2 else first[v]
        call(map.formula, &inputs[0], &results[v], parameters)
    if map.scaled:
        load_halves(arrays[<int>FACTOR] + at, brain, &other[0])
        for v in range(4):
            call(map.scaling, &other[v], &results[v], parameters)
    store_halves(arrays[map.inputs] + at, brain, &results[0])


cdef inline void copy_turn(char* target, const char* source, Py_ssize_t size) noexcept nogil:
    # Two vectors, or `size` bytes if that is less. A copy of a known length is no call.
    if size >= <Py_ssize_t>(2 * sizeof(real32)):
        memcpy(target, source, 2 * sizeof(real32))
    else:
        memcpy(target, source, size)


cdef inline double map_halves(
    Map map, void** given, Py_ssize_t n, const double* parameters, bint brain
) noexcept nogil:
    # An ElementLoop with one output and up to two inputs, on a half type. If a turn is left
    # unfilled, a whole one at the end goes through buffers. It is read first, since the output
    # may be an input.
    cdef Py_ssize_t turn = 2 * sizeof(real32), size = 2 * n, at = 0, end = size & -turn
    cdef Py_ssize_t last = max(size - turn, 0)
    cdef bint is_due = end < size, is_buffered = False
    cdef int inputs = map.inputs + map.shifted + map.scaled, k
    cdef char* arrays[<int>PLACES]
    cdef char* buffered[<int>MAX_ARRAYS]
    cdef real32[<int>MAX_ARRAYS][2] buffers
    for k in range(<int>MAX_ARRAYS):
        buffered[k] = <char*>buffers[k]
    for k in range(inputs if is_due else 0):
        buffers[k][0] = buffers[k][1] = zero_of(<real32*>buffers)
        copy_turn(buffered[k], <char*>given[k] + last, size)
    while True:
        take_addresses(map, &buffered[0] if is_buffered else <char**>given, arrays)
        while at < end:
            turn_of_halves(map, arrays, at, parameters, brain)
            at += turn
        if is_buffered:
            copy_turn(<char*>given[inputs] + last, arrays[map.inputs], size)
        if is_buffered or not is_due:
            return 0
        is_buffered, at, end = True, 0, turn

# cython: cdivision=True, boundscheck=False, wraparound=False
# The loop of every element-wise kernel. It is inlined around a formula, which is called through a
# pointer that the compiler knows.

from libc.string cimport memcpy

from cyact._kernels.interface cimport MAX_ARRAYS, MAX_PARAMETERS
from cyact._math.arithmetic cimport is_below
from cyact._simd.folding cimport lane_sum
from cyact._simd.memory cimport (
    even_bfloat16, item_size, lanes, load_up_to, odd_bfloat16, paired_bfloat16, prefetch,
    store_up_to, zero_of,
)
from cyact._simd.primitives cimport (
    lane_numbers, load, load_float16, pinned, real, real32, real64, store, store_float16, stream,
    widened_sum, zero_unless,
)

ctypedef void (*Formula32)(const real32* inputs, real32* outputs, const double* p) noexcept nogil
ctypedef void (*Formula64)(const real64* inputs, real64* outputs, const double* p) noexcept nogil


cdef struct Map:
    void* formula
    int inputs
    int outputs
    int parameters
    bint may_sum


cdef inline void evaluate(
    Map map, char** arrays, Py_ssize_t at, Py_ssize_t count, const double* parameters, real* outputs
) noexcept nogil:
    cdef real[<int>MAX_ARRAYS] inputs
    cdef int k
    for k in range(map.inputs):
        inputs[k] = load_up_to(zero_of(outputs), arrays[k] + at, count)
    if real is real32:
        (<Formula32>map.formula)(&inputs[0], outputs, parameters)
    else:
        (<Formula64>map.formula)(&inputs[0], outputs, parameters)


cdef inline void evaluate_four(
    Map map, char** arrays, Py_ssize_t at, const double* parameters, real* outputs
) noexcept nogil:
    # Each vector has room for two outputs.
    cdef Py_ssize_t count = lanes(zero_of(outputs))
    evaluate(map, arrays, at, count, parameters, outputs)
    evaluate(map, arrays, at + sizeof(real), count, parameters, outputs + 2)
    evaluate(map, arrays, at + 2 * sizeof(real), count, parameters, outputs + 4)
    evaluate(map, arrays, at + 3 * sizeof(real), count, parameters, outputs + 6)


cdef inline real64 sum_of_four(const real* outputs) noexcept nogil:
    return ((widened_sum(outputs[0]) + widened_sum(outputs[2]))
            + (widened_sum(outputs[4]) + widened_sum(outputs[6])))


cdef inline void store_turn(
    char* target, const real* outputs, int vectors, bint streaming
) noexcept nogil:
    cdef int k
    if streaming:
        for k in range(vectors):
            stream(target + k * sizeof(real), outputs[2 * k])
    else:
        for k in range(vectors):
            store(target + k * sizeof(real), outputs[2 * k])


cdef inline double map_vectors(
    Map map, real** given, Py_ssize_t n, const double* given_parameters, bint streaming
) noexcept nogil:
    # An ElementLoop. It computes a turn of several vectors before it stores any, so that the
    # compiler can interleave them and hide their latency. Sums are in double precision.
    cdef real like = zero_of(given[0])
    cdef Py_ssize_t width = sizeof(real), size = n * item_size(like), at = 0, count, line
    cdef char* arrays[<int>MAX_ARRAYS]  # Copies, which the compiler knows no store will change.
    cdef double[<int>MAX_PARAMETERS] parameters
    cdef int turn = 8 if sizeof(real) == 16 else 4
    cdef real[16] a
    cdef real64 total = widened_sum(like)
    cdef int k
    for k in range(map.inputs + map.outputs):
        arrays[k] = <char*>given[k]
    for k in range(map.parameters):
        parameters[k] = given_parameters[k]
    cdef bint summed = map.may_sum and not arrays[map.inputs]

    while at + turn * width <= size:
        evaluate_four(map, arrays, at, &parameters[0], &a[0])
        if turn == 8:
            evaluate_four(map, arrays, at + 4 * width, &parameters[0], &a[8])
        if summed:
            total += sum_of_four(&a[0]) + sum_of_four(&a[8]) if turn == 8 else sum_of_four(&a[0])
        else:
            store_turn(arrays[map.inputs] + at, &a[0], turn, streaming)
        if map.outputs == 2:
            store_turn(arrays[map.inputs + 1] + at, &a[1], turn, streaming)
        if streaming:  # Streamed stores hold up the CPU's own prefetching.
            for k in range(map.inputs):
                for line in range((turn * width + 63) // 64):
                    prefetch(arrays[k] + at + 4096 + 64 * line)
        at += turn * width

    while at < size:
        count = <size_t>(size - at) // item_size(like)
        evaluate(map, arrays, at, count, &parameters[0], &a[0])
        if summed:
            total += widened_sum(zero_unless(is_below(lane_numbers(like), count), a[0]))
        else:
            store_up_to(arrays[map.inputs] + at, a[0], count)
        if map.outputs == 2:
            store_up_to(arrays[map.inputs + 1] + at, a[1], count)
        at += width
    return lane_sum(total) if summed else 0


cdef inline void evaluate_halves(
    Map map, char** arrays, Py_ssize_t at, const double* parameters, bint brain, real32* outputs
) noexcept nogil:
    # One vector of float16, or of bfloat16 if `brain`, is two of floats.
    cdef real32[<int>MAX_ARRAYS] first, second
    cdef real32 like = zero_of(outputs)
    cdef int k
    for k in range(map.inputs):
        if brain:
            first[k] = even_bfloat16(load(like, arrays[k] + at))
            second[k] = odd_bfloat16(load(like, arrays[k] + at))
        else:  # Unpinned, clang would compare them as float16, one by one.
            first[k] = pinned(load_float16(like, arrays[k] + at))
            second[k] = pinned(load_float16(like, arrays[k] + at + sizeof(real32) // 2))
    (<Formula32>map.formula)(&first[0], outputs, parameters)
    (<Formula32>map.formula)(&second[0], outputs + 1, parameters)


cdef inline void store_halves(char* target, const real32* outputs, bint brain) noexcept nogil:
    if brain:
        store(target, paired_bfloat16(outputs[0], outputs[1]))
    else:
        store_float16(target, outputs[0])
        store_float16(target + sizeof(real32) // 2, outputs[1])


cdef inline void copy_turn(char* target, const char* source, Py_ssize_t size) noexcept nogil:
    # Two vectors, or `size` bytes if that is less. A copy of a known length is no call.
    if size >= <Py_ssize_t>(2 * sizeof(real32)):
        memcpy(target, source, 2 * sizeof(real32))
    else:
        memcpy(target, source, size)


cdef inline double map_halves(
    Map map, void** given, Py_ssize_t n, const double* parameters, bint brain
) noexcept nogil:
    # An ElementLoop with one output, on half types. If a turn is left unfilled, a whole one at the
    # end goes through buffers. It is read first, since the output may be an input.
    cdef Py_ssize_t width = sizeof(real32), size = 2 * n, at = 0, end = size & -2 * width
    cdef Py_ssize_t last = max(size - 2 * width, 0)
    cdef bint is_due = end < size, is_buffered = False
    cdef char* arrays[<int>MAX_ARRAYS]
    cdef real32[<int>MAX_ARRAYS][2] buffers
    cdef real32[2] a, b
    cdef int k
    for k in range(map.inputs + 1):
        arrays[k] = <char*>given[k]
    for k in range(map.inputs if is_due else 0):
        buffers[k][0] = buffers[k][1] = zero_of(&a[0])
        copy_turn(<char*>buffers[k], arrays[k] + last, size)
    while True:
        while at < end:
            evaluate_halves(map, arrays, at, parameters, brain, &a[0])
            evaluate_halves(map, arrays, at + width, parameters, brain, &b[0])
            store_halves(arrays[map.inputs] + at, &a[0], brain)
            store_halves(arrays[map.inputs] + at + width, &b[0], brain)
            at += 2 * width
        if is_buffered:
            copy_turn(<char*>given[map.inputs] + last, arrays[map.inputs], size)
        if is_buffered or not is_due:
            return 0
        for k in range(map.inputs + 1):
            arrays[k] = <char*>buffers[k]
        is_buffered, at, end = True, 0, 2 * width

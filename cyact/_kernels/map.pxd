# cython: cdivision=True, boundscheck=False, wraparound=False
# The loop of every element-wise kernel. It is inlined around a formula, which is called through a
# pointer that the compiler knows.

from libc.string cimport memcpy, memset

from cyact._kernels.interface cimport MAX_ARRAYS, MAX_PARAMETERS
from cyact._math.arithmetic cimport is_below
from cyact._simd.folding cimport lane_sum
from cyact._simd.memory cimport (
    even_bfloat16, item_size, lanes, load_up_to, odd_bfloat16, paired_bfloat16, prefetch,
    store_up_to, zero_of,
)
from cyact._simd.primitives cimport (
    lane_numbers, load, load_float16, real, real32, real64, store, store_float16, stream,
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


cdef inline void store_four(
    char* target, real a, real b, real c, real d, bint streaming
) noexcept nogil:
    if streaming:
        stream(target, a)
        stream(target + sizeof(real), b)
        stream(target + 2 * sizeof(real), c)
        stream(target + 3 * sizeof(real), d)
    else:
        store(target, a)
        store(target + sizeof(real), b)
        store(target + 2 * sizeof(real), c)
        store(target + 3 * sizeof(real), d)


cdef inline double map_vectors(
    Map map, real** given, Py_ssize_t n, const double* given_parameters, bint streaming
) noexcept nogil:
    # An ElementLoop. It computes four vectors before it stores any, so that the compiler can
    # interleave them and hide their latency. Sums are in double precision.
    cdef real like = zero_of(given[0])
    cdef Py_ssize_t width = sizeof(real), size = n * item_size(like), at = 0, count, line
    cdef char* arrays[<int>MAX_ARRAYS]  # Copies, which the compiler knows no store will change.
    cdef double[<int>MAX_PARAMETERS] parameters
    cdef real[2] a, b, c, d
    cdef real64 total = widened_sum(like)
    cdef int k
    for k in range(map.inputs + map.outputs):
        arrays[k] = <char*>given[k]
    for k in range(map.parameters):
        parameters[k] = given_parameters[k]
    cdef bint summed = map.may_sum and not arrays[map.inputs]

    while at + 4 * width <= size:
        evaluate(map, arrays, at, lanes(like), &parameters[0], &a[0])
        evaluate(map, arrays, at + width, lanes(like), &parameters[0], &b[0])
        evaluate(map, arrays, at + 2 * width, lanes(like), &parameters[0], &c[0])
        evaluate(map, arrays, at + 3 * width, lanes(like), &parameters[0], &d[0])
        if summed:
            total += ((widened_sum(a[0]) + widened_sum(b[0]))
                      + (widened_sum(c[0]) + widened_sum(d[0])))
        else:
            store_four(arrays[map.inputs] + at, a[0], b[0], c[0], d[0], streaming)
        if map.outputs == 2:
            store_four(arrays[map.inputs + 1] + at, a[1], b[1], c[1], d[1], streaming)
        if streaming:  # Streamed stores hold up the CPU's own prefetching.
            for k in range(map.inputs):
                for line in range((4 * width + 63) // 64):
                    prefetch(arrays[k] + at + 4096 + 64 * line)
        at += 4 * width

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
        else:
            first[k] = load_float16(like, arrays[k] + at)
            second[k] = load_float16(like, arrays[k] + at + sizeof(real32) // 2)
    (<Formula32>map.formula)(&first[0], outputs, parameters)
    (<Formula32>map.formula)(&second[0], outputs + 1, parameters)


cdef inline void store_halves(char* target, const real32* outputs, bint brain) noexcept nogil:
    if brain:
        store(target, paired_bfloat16(outputs[0], outputs[1]))
    else:
        store_float16(target, outputs[0])
        store_float16(target + sizeof(real32) // 2, outputs[1])


cdef inline double map_halves(
    Map map, void** given, Py_ssize_t n, const double* parameters, bint brain
) noexcept nogil:
    # An ElementLoop with one output, on half types. A last, short turn goes through buffers.
    cdef Py_ssize_t width = sizeof(real32), at = 0, left = 0
    cdef Py_ssize_t end = 2 * n & -2 * width
    cdef char* arrays[<int>MAX_ARRAYS]
    cdef real32[<int>MAX_ARRAYS][2] padded
    cdef real32[2] a, b
    cdef int k
    for k in range(map.inputs + 1):
        arrays[k] = <char*>given[k]
    while True:
        while at < end:
            evaluate_halves(map, arrays, at, parameters, brain, &a[0])
            evaluate_halves(map, arrays, at + width, parameters, brain, &b[0])
            store_halves(arrays[map.inputs] + at, &a[0], brain)
            store_halves(arrays[map.inputs] + at + width, &b[0], brain)
            at += 2 * width
        if left:
            memcpy(<char*>given[map.inputs] + 2 * n - left, arrays[map.inputs], left)
        if left or end == 2 * n:
            return 0
        left = 2 * n - end
        for k in range(map.inputs):
            memset(padded[k], 0, 2 * width)
            arrays[k] = <char*>memcpy(padded[k], arrays[k] + end, left)
        arrays[map.inputs], at, end = <char*>padded[map.inputs], 0, 2 * width

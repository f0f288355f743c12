# The backward passes that need a sum over each row: softmax, log_softmax and prelu's alpha.

from cyact._math.arithmetic cimport at_most
from cyact._math.piecewise cimport parametric_relu_derivative

cdef enum Backward:
    OF_SOFTMAX
    OF_LOG_SOFTMAX
    OF_PRELU


cdef inline floating term(floating first, floating grad, Backward kind) noexcept nogil:
    if kind == OF_SOFTMAX:
        return first * grad
    return grad if kind == OF_LOG_SOFTMAX else times(at_most(first, 0), grad)


cdef inline void add_terms(
    const Tile* tile, Py_ssize_t group, Py_ssize_t step, bint pair, floating* total, Backward kind
) noexcept nogil:
    # Two steps share one compensated addition.
    cdef floating* first = at(tile, total, FIRST, group, step)
    cdef floating* grad = at(tile, total, SECOND, group, step)
    cdef floating* next_first = at(tile, total, FIRST, group, step + pair)
    cdef floating* next_grad = at(tile, total, SECOND, group, step + pair)
    cdef floating one
    cdef Py_ssize_t i
    simd()
    for i in range(16):
        one = term(first[i], grad[i], kind)
        add(total, i, one + term(next_first[i], next_grad[i], kind) if pair else one)


cdef inline void add_gradients(const Tile* shared, floating* state, Backward kind) noexcept nogil:
    cdef Tile tile = shared[0]
    cdef floating[32] total
    cdef Py_ssize_t group, step
    unseen(state[0])  # Asked for here, the hidden zero is not asked for in each group.
    for group in range(tile.groups):
        start_sum(&total[0])
        for step in range(0, tile.steps - 1, 2):
            add_terms(&tile, group, step, True, &total[0], kind)
        if tile.steps % 2:
            add_terms(&tile, group, tile.steps - 1, False, &total[0], kind)
        collect_sum(&tile, &total[0], group, field(state, SUM))


cdef inline void write_gradients(
    const Tile* shared, floating* state, Backward kind, bint tempered
) noexcept nogil:
    cdef Tile tile = shared[0]
    cdef floating[3] factors
    cdef floating[16] per_row
    cdef floating* first
    cdef floating* grad
    cdef floating* result
    cdef floating slope, p, gradient
    cdef Py_ssize_t group, step, i
    read_temperature(&tile, &factors[0])
    factors[1] *= factors[0]
    unseen(state[0])  # Asked for here, the hidden zero is not asked for in each group.
    for group in range(tile.groups):
        spread(&tile, field(state, WEIGHT if kind == OF_PRELU else SUM), group, &per_row[0])
        for step in range(tile.steps):
            first = at(&tile, state, FIRST, group, step)
            grad = at(&tile, state, SECOND, group, step)
            result = at(&tile, state, RESULT, group, step)
            if not tile.along:  # Along a row the CPU's own prefetching does better.
                fetch_ahead(&tile, state, FIRST, group, step)
                fetch_ahead(&tile, state, SECOND, group, step)
                prefetch(result + 32)
            simd()
            for i in range(16):
                if kind == OF_PRELU:
                    slope = parametric_relu_derivative(first[i], per_row[i])
                    result[i] = times(slope, grad[i])
                else:
                    if kind == OF_SOFTMAX:
                        gradient = first[i] * (grad[i] - per_row[i])
                    else:
                        p = exp_of_negative(at_most(first[i], 88))
                        gradient = mul_add(p, -per_row[i], grad[i])
                    result[i] = gradient * factors[1] * factors[2] if tempered else gradient


cdef void settle_sum(const Tile* tile, floating* state) noexcept nogil:
    memcpy(field(state, ROW_RESULT), field(state, SUM), tile.rows * sizeof(floating))


cdef void add_up_softmax_backward(const Tile* tile, floating* state) noexcept nogil:
    add_gradients(tile, state, OF_SOFTMAX)


cdef void write_softmax_backward(const Tile* tile, floating* state) noexcept nogil:
    if is_tempered(tile):
        write_gradients(tile, state, OF_SOFTMAX, True)
    else:
        write_gradients(tile, state, OF_SOFTMAX, False)


cdef void add_up_log_softmax_backward(const Tile* tile, floating* state) noexcept nogil:
    add_gradients(tile, state, OF_LOG_SOFTMAX)


cdef void write_log_softmax_backward(const Tile* tile, floating* state) noexcept nogil:
    write_gradients(tile, state, OF_LOG_SOFTMAX, True)


cdef void add_up_prelu_backward(const Tile* tile, floating* state) noexcept nogil:
    add_gradients(tile, state, OF_PRELU)


cdef void write_prelu_backward(const Tile* tile, floating* state) noexcept nogil:
    write_gradients(tile, state, OF_PRELU, False)

# The passes of cross-entropy. Plain labels touch one entry of each row. Probabilities, and labels
# that are smoothed, are a dense target t, whose gradient is p·Σt − t.


cdef inline floating* labelled(
    const Tile* tile, floating* like, Role role, Py_ssize_t row
) noexcept nogil:
    # The row's entry at its label, or NULL if that is not in this tile.
    cdef size_t entry = tile.labels[row] - tile.first_entry
    if entry >= <size_t>tile.entries:
        return NULL
    if tile.along:
        return at(tile, like, role, row, entry // 16) + entry % 16
    cdef const Strip* strip = &tile.strips[<int>role]
    return <floating*>(strip.body + entry * strip.step_bytes) + row


cdef void write_hessian(const Tile* shared, floating* state) noexcept nogil:
    # p·(1 − p)·Σt, from the exponentials in RESULT.
    cdef Tile tile = shared[0]
    cdef floating[16] inverse, complement, scale
    cdef floating* exponential
    cdef floating* hessian
    cdef floating p, others
    cdef Py_ssize_t group, step, i
    for group in range(tile.groups):
        spread(&tile, field(state, INVERSE), group, &inverse[0])
        spread(&tile, field(state, COMPLEMENT), group, &complement[0])
        spread(&tile, field(state, SCALE), group, &scale[0])
        for step in range(tile.steps):
            exponential = at(&tile, state, RESULT, group, step)
            hessian = at(&tile, state, HESSIAN, group, step)
            simd()
            for i in range(16):
                p, others = exponential[i] * inverse[i], complement[i]
                others = others if p > <floating>0.75 else <floating>1 - p
                hessian[i] = times(scale[i], exponential[i] * others)


cdef void add_up_labels(const Tile* shared, floating* state) noexcept nogil:
    cdef Tile tile = shared[0]
    cdef floating* score
    cdef Py_ssize_t row
    for row in range(tile.rows):
        score = labelled(&tile, state, FIRST, row)
        field(state, COST)[row] = score[0] if score else <floating>0
    if tile.strips[<int>RESULT].body:
        add_exponentials(shared, state, KEEP | APART)
    else:
        add_up_logarithms(shared, state)


cdef void settle_labels(const Tile* tile, floating* state) noexcept nogil:
    cdef floating scale = <floating>tile.settings[<int>GRADIENT_SCALE]
    cdef floating weight, gap, p, miss
    cdef Py_ssize_t start, row, i
    settle_logarithms(tile, state)
    for start in range(0, tile.rows, 16):
        simd()
        for i in range(16):
            row = start + i
            weight = field(state, WEIGHT)[row]
            gap = field(state, PEAK)[row] - field(state, COST)[row]
            field(state, ROW_RESULT)[row] = times(weight, field(state, LOG_TOTAL)[row] + gap)
            field(state, SCALE)[row] = times(weight * scale, field(state, INVERSE)[row])
            # The gradient at the label is p − 1, which would cancel at the peak.
            p = exp_of_negative(-gap) * field(state, INVERSE)[row]
            miss = choose(gap == <floating>0, field(state, COMPLEMENT)[row], <floating>1 - p)
            field(state, COST)[row] = times(weight * scale, -miss)


cdef void write_labels(const Tile* shared, floating* state) noexcept nogil:
    cdef Tile tile = shared[0]
    cdef floating* gradient
    cdef Py_ssize_t row
    if tile.strips[<int>HESSIAN].body:
        write_hessian(shared, state)
    scale_exponentials(shared, state)
    for row in range(tile.rows):
        gradient = labelled(&tile, state, RESULT, row)
        if gradient:
            gradient[0] = field(state, COST)[row]


cdef void weigh_targets(
    const Tile* shared, floating* state, Role role, double unused
) noexcept nogil:
    # Smooths SOURCE and multiplies it by the class weights, into `role`.
    cdef Tile tile = shared[0]
    cdef floating scale = <floating>tile.settings[<int>TARGET_SCALE]
    cdef floating floor = <floating>tile.settings[<int>TARGET_FLOOR]
    cdef floating* source
    cdef floating* weight
    cdef floating* target
    cdef Py_ssize_t group, step, i
    for group in range(tile.groups):
        for step in range(tile.steps):
            source = at(&tile, state, SOURCE, group, step)
            weight = at(&tile, state, FILTER, group, step)
            target = at(&tile, state, role, group, step)
            simd()
            for i in range(16):
                target[i] = weight[i] * mul_add(source[i], scale, floor)


cdef void add_up_targets(const Tile* tile, floating* state) noexcept nogil:
    if tile.strips[<int>RESULT].body:
        add_exponentials(tile, state, KEEP | APART | TARGETS)
    else:
        add_exponentials(tile, state, APART | TARGETS)


cdef void settle_targets(const Tile* tile, floating* state) noexcept nogil:
    cdef floating scale = <floating>tile.settings[<int>GRADIENT_SCALE]
    cdef floating weight, mass, loss
    cdef Py_ssize_t start, row, i
    settle_logarithms(tile, state)
    for start in range(0, tile.rows, 16):
        simd()
        for i in range(16):
            row = start + i
            weight, mass = field(state, WEIGHT)[row], field(state, MASS)[row]
            loss = field(state, COST)[row] + times(mass, field(state, LOG_TOTAL)[row])
            field(state, ROW_RESULT)[row] = times(weight, loss)
            weight *= scale
            field(state, WEIGHT)[row] = weight
            field(state, SCALE)[row] = times(weight * mass, field(state, INVERSE)[row])
            # The gradient at a peak that leads the row, in a form that does not cancel.
            field(state, COST)[row] = weight * (
                field(state, MASS_OFF_PEAK)[row] - field(state, COMPLEMENT)[row] * mass
            )


cdef void write_targets(const Tile* shared, floating* state) noexcept nogil:
    cdef Tile tile = shared[0]
    cdef floating[16] inverse, scale, weight, at_peak
    cdef floating* target
    cdef floating* result
    cdef floating usual, leading
    cdef Py_ssize_t group, step, i
    if tile.strips[<int>HESSIAN].body:
        write_hessian(shared, state)
    for group in range(tile.groups):
        spread(&tile, field(state, INVERSE), group, &inverse[0])
        spread(&tile, field(state, SCALE), group, &scale[0])
        spread(&tile, field(state, WEIGHT), group, &weight[0])
        spread(&tile, field(state, COST), group, &at_peak[0])
        for step in range(tile.steps):
            target = at(&tile, state, SECOND, group, step)
            result = at(&tile, state, RESULT, group, step)
            fetch_ahead(&tile, state, SECOND, group, step)
            simd()
            for i in range(16):
                usual, leading = times(scale[i], result[i]) - weight[i] * target[i], at_peak[i]
                result[i] = leading if result[i] * inverse[i] > <floating>0.75 else usual


register("weigh_targets", <void*>weigh_targets[float], <void*>weigh_targets[double])

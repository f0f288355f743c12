# Element loops whose outputs are summed: they check targets and weights, and total the weights.

from libc.math cimport NAN

from cyact._loops.interface cimport Labelling


cdef double total_loop(const floating* values, Py_ssize_t n) noexcept nogil:
    cdef double[16] lanes = [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]
    cdef Py_ssize_t start, i
    for start in range(0, n, 16):
        simd()
        for i in range(16):
            lanes[i] += values[start + i]
    return folded_sum(&lanes[0])


cdef void within_loop(
    floating** arrays, Py_ssize_t n, const double* bounds, bint streaming
) noexcept nogil:
    # Each value's magnitude, or NaN for one that is outside the bounds.
    cdef floating* values = arrays[0]
    cdef floating* checked = arrays[1]
    cdef floating low = <floating>bounds[0], high = <floating>bounds[1], value
    cdef Py_ssize_t start, i
    for start in range(0, n, 16):
        simd()
        for i in range(16):
            value = values[start + i]
            checked[start + i] = (
                magnitude(value) if (value >= low) & (value <= high) else <floating>NAN
            )


cdef void product_loop(
    double** arrays, Py_ssize_t n, const double* unused, bint streaming
) noexcept nogil:
    cdef double* first = arrays[0]
    cdef double* second = arrays[1]
    cdef double* third = arrays[2]
    cdef double* product = arrays[3]
    cdef Py_ssize_t start, i
    for start in range(0, n, 16):
        simd()
        for i in range(16):
            product[start + i] = first[start + i] * second[start + i] * third[start + i]


cdef void labels_loop(
    double** arrays, Py_ssize_t n, const Labelling* rules, bint streaming
) noexcept nogil:
    # 1 for a label that counts, 0 for one that is ignored, NaN for any other.
    cdef double* labels = arrays[0]
    cdef double* counted = arrays[1]
    cdef double classes = rules.classes, ignored = rules.ignored, label, verdict
    cdef double rounder = 4503599627370496.0
    cdef Py_ssize_t start, i
    for start in range(0, n, 16):
        simd()
        for i in range(16):
            label = labels[start + i]
            verdict = 1 if (label >= 0) & (label < classes) else NAN
            verdict = verdict if label + rounder - rounder == label else NAN
            counted[start + i] = 0 if label == ignored else verdict


cdef void label_weights_loop(
    double** arrays, Py_ssize_t n, const Labelling* rules, bint streaming
) noexcept nogil:
    # Sample weight times class weight.
    cdef double classes = rules.classes, ignored = rules.ignored, label
    cdef Py_ssize_t i
    for i in range(n):
        label = arrays[0][i]
        if label == ignored or not 0 <= label < classes:
            arrays[2][i] = 0
        elif rules.class_weights:
            arrays[2][i] = arrays[1][i] * rules.class_weights[<Py_ssize_t>label]
        else:
            arrays[2][i] = arrays[1][i]


register("total", <void*>total_loop[float], <void*>total_loop[double])
register("within", <void*>within_loop[float], <void*>within_loop[double])
register("product", NULL, <void*>product_loop)
register("labels", NULL, <void*>labels_loop)
register("label_weights", NULL, <void*>label_weights_loop)

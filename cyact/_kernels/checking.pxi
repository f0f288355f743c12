# Checking targets and weights, and adding them up. A value that is refused makes the sum NaN.

from libc.math cimport NAN

from cyact._kernels.interface cimport Labelling
from cyact._math.arithmetic cimport pick


cdef inline floating magnitude_within(floating x, double low, double high) noexcept nogil:
    return choose((x >= <floating>low) & (x <= <floating>high), magnitude(x), <floating>NAN)


cdef inline floating label_count(floating label, double classes, double ignored) noexcept nogil:
    # 1 for a label that counts, and 0 for one that is ignored.
    cdef floating rounder = pick(label, 8388608.0, 4503599627370496.0)
    cdef bint whole = label + rounder - rounder == label
    cdef bint fine = whole & (label >= <floating>0) & (label < <floating>classes)
    return choose(label == <floating>ignored, <floating>0, choose(fine, <floating>1, <floating>NAN))


cdef double count_labels(
    const int64_t* labels, Py_ssize_t n, int64_t classes, int64_t ignored
) noexcept nogil:
    # The sum of label_count for the usual labels, which need no converting.
    cdef Py_ssize_t counted = 0, fine = 0, i
    for i in range(n):
        counted += labels[i] != ignored
        fine += (labels[i] != ignored) & (<uint64_t>labels[i] < <uint64_t>classes)
    return <double>counted if fine == counted else NAN


cdef double label_weights_loop(
    double** arrays, Py_ssize_t n, const Labelling* rules, bint streaming
) noexcept nogil:
    # Sample weight times class weight.
    cdef double classes = rules.classes, ignored = rules.ignored, label, weight
    cdef double[16] lanes
    cdef Py_ssize_t i
    clear_step(&lanes[0])
    for i in range(n):
        label, weight = arrays[0][i], arrays[1][i]
        if label == ignored or not 0 <= label < classes:
            weight = 0
        elif rules.class_weights:
            weight *= rules.class_weights[<Py_ssize_t>label]
        lanes[i % 16] += weight
        if arrays[2]:
            arrays[2][i] = weight
    return folded(&lanes[0], SUMMED)


cdef double total_loop(const floating* values, Py_ssize_t n) noexcept nogil:
    cdef double[16] lanes
    cdef Py_ssize_t start
    clear_step(&lanes[0])
    for start in range(0, n, 16):
        add_step(values + start, &lanes[0])
    return folded(&lanes[0], SUMMED)


register("count_labels", <void*>count_labels, NULL)
register("label_weights", NULL, <void*>label_weights_loop)
register("total", <void*>total_loop[float], <void*>total_loop[double])

# What the kernels of cross-entropy and the divergence take. The scores are the first view, the
# gradient the first output, and the labels the rows' indices. Class weights are the table for
# `cross_entropy`.

from cyact._kernels.interface cimport FIRST_OUTPUT

cdef enum:  # Views.
    TARGET = 1
    CLASS_WEIGHTS
    HESSIAN = FIRST_OUTPUT + 1

cdef enum:  # Parameters.
    GRADIENT_SCALE
    CLASSES
    IGNORED  # The label, or NaN.
    SOME_IGNORED  # 0 promises that every label counts.
    SMOOTHING

cdef enum:  # The divergence has only this one after GRADIENT_SCALE.
    TEMPERATURE = GRADIENT_SCALE + 1

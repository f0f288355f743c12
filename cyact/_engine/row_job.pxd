# A call of a row kernel on whole arrays.

from cyact._engine.iterator cimport MAX_OPERANDS, IterSpace, Operand
from cyact._kernels.interface cimport KEPT, MAX_ROW_PARAMETERS, Description, ElementLoop, RowKernel
from cyact._runtime.isa cimport Precision

cdef enum:  # The operands after the kernel's inputs and outputs.
    MASK = KEPT  # Where it is 0, each view holds the value that the kernel gives for that.
    ROW_INDICES  # These three have a value for each row.
    ROW_INPUTS
    ROW_OUTPUTS


cdef struct RowPlan:
    # Rows are cut into blocks, and rows too long for a tile into pieces. Neighbouring rows within a
    # run are evenly spaced in every array.
    bint horizontal
    bint interleaved  # Neighbours in memory belong to different rows.
    bint looks_ahead
    bint streaming
    bint passes_mask  # To the kernel. The mask's bit in `present` is then cleared.
    unsigned ready  # A bit for each operand whose array the kernel can use where it is.
    Py_ssize_t run
    Py_ssize_t run_body  # The rest of a run is a block of its own.
    Py_ssize_t block_rows
    Py_ssize_t blocks_per_run
    Py_ssize_t blocks
    Py_ssize_t blocks_per_task
    Py_ssize_t piece_entries
    Py_ssize_t pieces
    int banded_sums
    Py_ssize_t lag  # 0 if the passes are not pipelined.
    bint has_ring  # What one pass keeps for the next goes there, and not in the first output.
    Py_ssize_t capacity
    Py_ssize_t buffer_bytes


cdef struct RowJob:
    RowKernel kernel
    Precision precision
    Operand operands[<int>MAX_OPERANDS]
    # A bit for each output that has one value for each entry of a row. The kernel adds to it.
    unsigned summed_across
    double parameters[<int>MAX_ROW_PARAMETERS]
    const void* table
    # The engine fills in the rest.
    unsigned present  # A bit for each operand up to MASK that has an array.
    unsigned large  # A bit for each view whose array is not broadcast along the first axis.
    IterSpace rows
    IterSpace entries
    Description description
    RowPlan plan
    ElementLoop add_up
    char* defaults  # For columns that have no array: four vectors of zeros, then of ones.
    bint flush
    int threads_per_block
    char* workspaces
    Py_ssize_t workspace_bytes
    char* partials  # The pieces' states, for each block that is being worked on.
    double* totals  # Of the rows' outputs, for each task. May be NULL.
    char* column_sums  # For each task and each output that is summed across: totals, and errors.

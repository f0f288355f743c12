"""Threads change nothing but the time: whoever calls, from wherever, and however many there are."""

import os
import platform
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from catalogue import ONE_OF_EACH_KIND, SOFTMAX_FAMILY, arguments
from drawing import LAYOUTS, normal
from problems import draw_problem
from support import assert_same_bits, run_python

import cyact

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork here")
needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")

# Each is large enough to be shared among threads.
ROWS = [
    ((100_003, 6), 1),
    ((601, 1000), 1),
    ((3, 200_001), 1),
    ((600_001,), 0),
    ((5, 21, 6001), 1),
    ((200_001, 3), 0),
]


def assert_same_for_any_thread_count(function, *args, **kwargs):
    cyact.set_num_threads(1)
    expected = function(*args, **kwargs)
    for threads in (2, 7):
        cyact.set_num_threads(threads)
        assert_same_bits(function(*args, **kwargs), expected)


@pytest.mark.parametrize("name", ONE_OF_EACH_KIND)
def test_same_bits_for_any_thread_count(rng, name):
    given = arguments(rng, name, (1777, 338)).values()
    for convert in (np.asarray, LAYOUTS["padded"], np.float64, np.float16):
        assert_same_for_any_thread_count(getattr(cyact, name), *map(convert, given))


@pytest.mark.parametrize(("shape", "axis"), [*ROWS, ((300, 7, 301), (0, 2))], ids=str)
def test_same_bits_along_any_axis(rng, shape, axis, precision):
    x, grad = normal(rng, (2, *shape), precision, spread=1)
    for name in SOFTMAX_FAMILY:
        inputs = (x, grad) if name.endswith("backward") else (x,)
        for where in (None, grad < 1):
            assert_same_for_any_thread_count(getattr(cyact, name), *inputs, axis, where=where)


@pytest.mark.parametrize(("shape", "axis"), ROWS, ids=str)
@pytest.mark.parametrize("loss", ["logistic_loss", "cross_entropy"])
def test_same_bits_for_a_loss_with_options(rng, loss, shape, axis):
    scores, target, options = draw_problem(rng, loss, shape, axis)
    function = getattr(cyact, f"{loss}_and_gradient")
    assert_same_for_any_thread_count(function, scores, target, **options)


def test_many_callers_at_once_while_the_thread_count_changes(rng):
    names = ["gelu", "elu_backward", "softmax", "cross_entropy_and_gradient", "squared_error"]
    jobs = [(getattr(cyact, name), arguments(rng, name, (500, 1000))) for name in names]
    expected = [function(**given) for function, given in jobs]

    def call(turn):
        cyact.set_num_threads(1 + turn % 7)
        function, given = jobs[turn % len(jobs)]
        assert_same_bits(function(**given), expected[turn % len(jobs)])

    with ThreadPoolExecutor(6) as callers:
        list(callers.map(call, range(60)))


PRELUDE = """
import atexit, os, signal, threading
import numpy as np
import cyact

x = np.linspace(-9, 9, 2_000_000, dtype=np.float32).reshape(-1, 1000)
cyact.set_num_threads(1)
expected = cyact.gelu(x), cyact.softmax(x)
cyact.set_num_threads(4)

def is_right():
    return all(map(np.array_equal, (cyact.gelu(x), cyact.softmax(x)), expected))

def in_a_child(check):
    child = os.fork()
    if child == 0:
        signal.alarm(60)  # A child that hangs must not outlive the test.
        os._exit(0 if check() else 1)
    return os.waitpid(child, 0)[1] == 0

def call_forever():
    while True:
        cyact.gelu(x)

def threads_started_by(call):
    before = len(os.listdir("/proc/self/task"))
    assert call()
    return len(os.listdir("/proc/self/task")) - before
"""


def run(code):
    return run_python(PRELUDE + textwrap.dedent(code))


@needs_proc
def test_a_large_call_starts_workers_once_and_within_the_limit():
    first, second = run("print(threads_started_by(is_right), threads_started_by(is_right))").split()
    assert 1 <= int(first) <= 3 and int(first) + int(second) <= 3


@needs_proc
@pytest.mark.parametrize("pinned", [False, True])
def test_workers_that_move_aside_keep_their_affinity(pinned):
    code = f"""
        import time
        cpus = os.sched_getaffinity(0)
        allowed = {{min(cpus)}} if {pinned} else cpus
        others = set(os.listdir("/proc/self/task"))
        os.sched_setaffinity(0, allowed)
        assert is_right()
        for cpu in [*allowed][:4] * 3:  # The caller lands where a worker last ran.
            os.sched_setaffinity(0, [cpu])
            assert is_right()
        workers = set(os.listdir("/proc/self/task")) - others
        while any(") R " in open(f"/proc/self/task/{{w}}/stat").read() for w in workers):
            time.sleep(0.01)
        print({{os.sched_getaffinity(int(worker)) == allowed for worker in workers}})
    """
    assert run(code) == "{True}"


@needs_fork
def test_fork_after_threaded_work():
    child_and_grandchild = "in_a_child(lambda: is_right() and in_a_child(is_right))"
    assert run(f"print(is_right(), {child_and_grandchild}, is_right())") == "True True True"


@needs_proc
def test_a_forked_child_gets_workers_of_its_own():
    code = "print(is_right(), in_a_child(lambda: threads_started_by(is_right) > 0))"
    assert run(code) == "True True"


@needs_proc
def test_idle_workers_stop_before_a_fork_and_start_again_after_it():
    code = """
        in_a_child(bool)  # BLAS stops its own threads too.
        for _ in range(20):
            assert threads_started_by(is_right) > 0
            in_a_child(bool)
            print(len(os.listdir("/proc/self/task")))
    """
    assert set(run(code).split()) == {"1"}


FE_UPWARD = {"x86_64": 0x800, "aarch64": 0x400000}


@pytest.mark.skipif(
    sys.platform != "linux" or platform.machine() not in FE_UPWARD, reason="sets the rounding mode"
)
def test_the_callers_rounding_mode_is_neither_used_nor_changed():
    code = f"""
        import ctypes
        libm = ctypes.CDLL("libm.so.6")
        libm.fesetround({FE_UPWARD[platform.machine()]})
        print(is_right(), libm.fegetround())
    """
    assert run(code) == f"True {FE_UPWARD[platform.machine()]}"


@needs_fork
def test_fork_during_threaded_work():
    code = """
        for _ in range(2):
            threading.Thread(target=call_forever, daemon=True).start()
        print(all(in_a_child(is_right) for _ in range(15)))
    """
    assert run(code) == "True"


@pytest.mark.parametrize("before", ["", "is_right()"], ids=["first call", "workers running"])
def test_a_call_during_atexit(before):
    assert run(f"atexit.register(lambda: print(is_right()))\n{before}") == "True"


def test_exit_while_another_thread_is_calling():
    code = """
        threading.Thread(target=call_forever, daemon=True).start()
        print(is_right())
    """
    assert run(code) == "True"


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="sets glibc's default stack size")
def test_the_caller_does_the_work_if_no_thread_can_start():
    code = """
        import ctypes
        libc, attributes = ctypes.CDLL(None), (ctypes.c_long * 32)()
        libc.pthread_attr_init(attributes)
        libc.pthread_attr_setstacksize(attributes, ctypes.c_size_t(1 << 60))  # Not to be had.
        libc.pthread_setattr_default_np(attributes)
        print(threads_started_by(is_right))
    """
    assert run(code) == "0"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="others refuse so small a stack")
@pytest.mark.skipif("LD_PRELOAD" in os.environ, reason="sanitizers pad every frame")
def test_a_thread_with_half_of_musls_stack_will_do():
    code = """
        import threading, numpy as np, cyact
        def work():
            for shape in [(4, 100), (20, 10), (120, 100), (3000, 10), (2, 70_000)]:
                x = np.zeros(shape, np.float32)
                x[:, 0] = 20
                for scores in (x, x.T, x.astype(np.float16)):
                    cyact.softmax_backward(cyact.softmax(scores), scores)
                    cyact.cross_entropy_and_gradient(scores, cyact.softmax(scores))
                    cyact.gelu_backward(scores, scores[::-1])
            print("done")
        threading.stack_size(65536)
        threading.Thread(target=work).start()
    """
    assert run_python(code) == "done"

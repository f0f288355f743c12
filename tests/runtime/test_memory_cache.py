"""Large results reuse freed blocks, within a limit, and are ordinary arrays all the same."""

import copy
import gc
import os
import pickle
import sys
import textwrap
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from catalogue import ONE_OF_EACH_KIND, arguments
from numpy._core.multiarray import get_handler_name
from support import parts, run_python

import cyact
from cyact._calls import arguments as calls
from cyact._runtime.settings import cache_state

KIB, MIB = 2**10, 2**20
X = np.arange(100_000.0)
BYTES = np.broadcast_to(np.uint8(0), 2**30)

needs_plain_linux = pytest.mark.skipif(
    sys.platform != "linux" or "LD_PRELOAD" in os.environ,
    reason="reads the process's memory in /proc, to which sanitizers add",
)


@pytest.fixture(autouse=True, scope="module")
def _no_garbage():
    gc.collect()  # Or other tests' results could reach the cache at any time.


@pytest.fixture(autouse=True)
def _empty_cache():
    limit = cyact.config()["memory_cache"]
    cyact.set_memory_cache(0)
    cyact.set_memory_cache(64 * MIB)
    yield
    cyact.set_memory_cache(limit)


def blank(size):
    """A result of so many bytes, with no time spent on filling it."""
    return calls.new_result(None, BYTES[:size], BYTES.dtype)


def idle():
    return cache_state()["idle"]


def run(code, **environment):
    prelude = """
        import atexit, os, signal, threading
        import numpy as np
        import cyact
        from cyact._runtime.memory import cache_state

        MIB = 2**20
        x = np.arange(100_000.0)

        def is_right():
            return np.array_equal(cyact.relu(x), x)

        def call_forever():
            while True:
                cyact.relu(x)

        def mapped():
            return int(open("/proc/self/statm").read().split()[0]) * os.sysconf("SC_PAGE_SIZE")
    """
    code = textwrap.dedent(prelude) + textwrap.dedent(code)
    return run_python(code, CYACT_MEMORY_CACHE=None, **environment)


@pytest.mark.parametrize("name", ONE_OF_EACH_KIND)
def test_large_results_are_aligned_and_own_their_data(rng, name):
    given = arguments(rng, name, (300, 338)).values()
    for order in "CF":
        for result in parts(getattr(cyact, name)(*(np.asarray(a, order=order) for a in given))):
            if result.nbytes >= 128 * KIB:
                assert type(result) is np.ndarray and result.flags.owndata and result.base is None
                assert (get_handler_name(result), result.ctypes.data % 64) == ("cyact", 0)


def test_no_other_array_is_affected():
    result = cyact.relu(X)
    with pytest.raises(ValueError, match="too big"):
        cyact.relu(np.broadcast_to(np.int8(1), 2**60 + 1))
    for other in (np.empty_like(result), result + 1, result.copy(), cyact.relu(X[:100])):
        assert get_handler_name(other) == "default_allocator"


def test_the_latest_freed_block_serves_the_next_result_of_about_its_size():
    first, second = blank(MIB), blank(MIB)
    address = second.ctypes.data
    del first, second
    assert idle() == 2 * MIB
    for size in (MIB, MIB - 999, 600 * KIB):
        assert blank(size).ctypes.data == address
    assert blank(MIB + 1).ctypes.data != address


def test_the_oldest_blocks_make_room():
    cyact.set_memory_cache(8 * MIB + cache_state()["spare"])
    for size in (3, 4, 5, 9):  # The last can never be kept, so it displaces nothing.
        blank(size * MIB)
    assert idle() == 5 * MIB


def test_lowering_the_limit_frees_blocks():
    results = [blank(MIB) for _ in range(10)]
    results.clear()
    cyact.set_memory_cache(3 * MIB + cache_state()["spare"])
    assert idle() == 3 * MIB
    cyact.set_memory_cache(0)
    blank(MIB)
    assert idle() == 0


def test_more_blocks_than_the_cache_can_list():
    cyact.set_memory_cache(2**30)
    results = [blank(128 * KIB) for _ in range(2100)]
    results.clear()
    assert idle() == 2048 * 128 * KIB


def test_small_results_that_live_long_tie_up_few_large_blocks():
    before, kept = cache_state()["spare"], []
    for _ in range(50):
        blank(6 * MIB)
        kept.append(blank(200 * KIB))
    assert before < cache_state()["spare"] <= 16 * MIB
    kept.clear()
    assert cache_state()["spare"] == before


def test_the_limit_holds_for_any_mix_of_sizes(rng):
    cyact.set_memory_cache(limit := 4 * MIB)
    sizes = np.exp(rng.uniform(np.log(64 * KIB), np.log(5 * MIB), 10**5)).astype(int).tolist()
    live, most = {}, 0
    for size, place in zip(sizes, rng.integers(4, size=10**5).tolist(), strict=True):
        result = blank(size)
        result[0] = place
        assert live.get(place, result)[0] == place  # No two share a block.
        live[place] = result
        state = cache_state()
        most = max(most, state["idle"] + state["spare"])
    assert 0.9 * limit < most <= limit


@needs_plain_linux
def test_the_process_holds_no_more_than_the_cache_reports():
    code = """
        cyact.set_num_threads(1)
        sizes = np.random.default_rng(0).integers(2**15, 10 * MIB, 40).tolist()
        ones, before, most = np.ones(10 * MIB, np.float32), mapped(), 0
        cyact.set_memory_cache(32 * MIB)
        for size in sizes:
            cyact.relu(cyact.relu(ones[:size])).resize(size // 2)
            most = max(most, mapped() - before - cache_state()["idle"])
        cyact.set_memory_cache(0)
        print(most // MIB, (mapped() - before) // MIB)
    """
    assert max(map(int, run(code, MALLOC_MMAP_THRESHOLD_="65536").split())) <= 2


@needs_plain_linux
@pytest.mark.parametrize(
    "call", ["cyact.relu(ones[: 12 * MIB])", "small.resize(12 * MIB, refcheck=False)"]
)
def test_blocks_are_given_up_before_a_memory_error(call):
    code = f"""
        import resource
        cyact.set_num_threads(1)
        ones, small = np.broadcast_to(np.float32(1), 2**30), cyact.relu(np.ones(2**16, "f"))
        [cyact.relu(ones[: 9 * MIB]) for _ in range(2)]
        resource.setrlimit(resource.RLIMIT_AS, (mapped() + 8 * MIB, -1))
        print(cache_state()["idle"] // MIB)
        result = {call}
        print(cache_state()["idle"] // MIB)
        grow = lambda: small.resize(2**30, refcheck=False)
        for too_much in (lambda: cyact.relu(ones), grow):
            try:
                too_much()
            except MemoryError:
                print(small[0], np._core.multiarray.get_handler_name())
    """
    assert run(code).split() == ["72", "0", *["1.0", "default_allocator"] * 2]


@needs_plain_linux
def test_huge_pages_are_advised_when_numpy_advises_them():
    code = """
        def is_advised(array):
            for line in open("/proc/self/smaps"):
                if not (word := line.split()[0]).endswith(":"):
                    start, end = (int(part, 16) for part in word.split("-"))
                elif word == "VmFlags:" and start <= array.ctypes.data + MIB < end:
                    return "hg" in line.split()

        kept = []
        for advice in (False, True):
            np._core.multiarray._set_madvise_hugepage(advice)
            kept += [theirs := np.ones(MIB), ours := cyact.relu(theirs)]
            print(is_advised(theirs) == is_advised(ours))
    """
    assert run(code).split() == ["True", "True"]


def traced_array_bytes():
    only_arrays = [tracemalloc.DomainFilter(True, np.lib.tracemalloc_domain)]
    return sum(each.size for each in tracemalloc.take_snapshot().filter_traces(only_arrays).traces)


def test_tracemalloc_counts_a_result_while_it_lives():
    tracemalloc.start()
    try:
        for _ in range(2):  # A new block, and then a reused one.
            result = cyact.relu(X)
            assert X.nbytes <= traced_array_bytes() < X.nbytes + 20_000
            del result
            assert traced_array_bytes() < 20_000
    finally:
        tracemalloc.stop()


def test_a_handler_that_the_user_installed_is_respected():
    code = """
        from ctypes import *
        from numpy._core.multiarray import _ARRAY_API, get_handler_name

        contents = PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", pythonapi))
        wrap = PYFUNCTYPE(py_object, c_void_p, c_char_p, c_void_p)(("PyCapsule_New", pythonapi))
        api, kind = cast(contents(_ARRAY_API, None), POINTER(c_void_p)), b"mem_handler"
        set_handler = PYFUNCTYPE(py_object, py_object)(api[304])
        default = PYFUNCTYPE(py_object)(api[305])()
        handler = create_string_buffer(string_at(contents(default, kind), 168))
        handler.value = b"mine"

        set_handler(wrap(handler, kind, None))
        print(get_handler_name(cyact.relu(x)), get_handler_name())
        set_handler(default)
        print(get_handler_name(cyact.relu(x)))
    """
    assert run(code).split() == ["mine", "mine", "cyact"]


def test_resize():
    result, expected = cyact.relu(X), X.copy()
    for size in (100_001, 500_000, 70_000, 3, 0, 90_000):
        cyact.relu(np.ones(size))  # The next block is not clean.
        result.resize(size, refcheck=False)
        expected.resize(size, refcheck=False)
        assert np.array_equal(result, expected)


def test_pickles_and_copies():
    result = cyact.relu(X)
    clones = [pickle.loads(pickle.dumps(result, protocol)) for protocol in (2, 4, 5)]
    clones.append(copy.deepcopy(result))
    result.__setstate__((-X).__reduce__()[2])  # This frees its block.
    cyact.relu(X + 1)
    assert np.array_equal(result, -X) and all(np.array_equal(clone, X) for clone in clones)


@pytest.mark.parametrize("view_of", [lambda a: a[::2], lambda a: memoryview(a)[::2]])
def test_a_view_keeps_the_block_out_of_the_cache(view_of):
    view = view_of(cyact.relu(X))
    assert idle() == 0
    cyact.relu(-X)
    cyact.set_memory_cache(0)
    assert np.array_equal(view, X[::2])


def test_threads_free_each_others_results_while_the_limit_changes():
    shelf, spare = [(cyact.relu(X), 0) for _ in range(4)], cache_state()["spare"]

    def work(seed):
        for turn, size in enumerate(np.random.default_rng(seed).integers(2**17, 2**20, 2000)):
            result = blank(size)
            result[0] = result[-1] = seed
            shelf.append((result, seed))
            other, mark = shelf.pop(0)
            assert other[0] == mark
            if turn % 100 == 0:
                cyact.set_memory_cache(turn % 3 * 2 * MIB)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(4)))
    shelf.clear()
    cyact.set_memory_cache(0)
    assert idle() == 0 and cache_state()["spare"] <= spare


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork here")
def test_fork_while_other_threads_use_the_cache():
    code = """
        kept = cyact.relu(x)
        for _ in range(2):
            threading.Thread(target=call_forever, daemon=True).start()
        for _ in range(10):
            if (child := os.fork()) == 0:
                signal.alarm(60)  # A child that hangs must not outlive the test.
                inherited = np.array_equal(kept, x)
                del kept
                os._exit(0 if inherited and not cyact.relu(-x).any() and is_right() else 1)
            assert os.waitpid(child, 0)[1] == 0
        print(np.array_equal(kept, x))
    """
    assert run(code) == "True"


def test_results_outlive_the_interpreters_modules():
    code = """
        import builtins, sys
        np.kept, builtins.kept, cycle = cyact.relu(x), cyact.relu(x)[1:], [cyact.relu(x)]
        cycle.append(cycle)
        threading.Thread(target=call_forever, daemon=True).start()
        atexit.register(lambda: print(is_right(), np.array_equal(np.kept, x)))
        del sys.modules["cyact._runtime.memory"], cyact._runtime.memory
    """
    assert run(code) == "True True"


def test_set_memory_cache():
    for size in (0, 12345, np.int64(2**33), sys.maxsize):
        cyact.set_memory_cache(size)
        assert cyact.config()["memory_cache"] == size


@pytest.mark.parametrize("size", [-1, 2**63, 1e6, "1", None, True])
def test_a_bad_size_changes_nothing(size):
    blank(MIB)
    with pytest.raises((TypeError, ValueError), match=r"size must be .* bytes"):
        cyact.set_memory_cache(size)
    assert (cyact.config()["memory_cache"], idle()) == (64 * MIB, MIB)


@pytest.mark.parametrize(("text", "size"), [(None, 256 * MIB), ("0", 0), (" 4096 ", 4096)])
def test_the_environment_sets_the_default(text, size):
    code = "import cyact; print(cyact.config()['memory_cache'])"
    assert run_python(code, CYACT_MEMORY_CACHE=text) == str(size)


@pytest.mark.parametrize("text", ["1G", "9" * 19])
def test_a_senseless_cyact_memory_cache_is_an_error(text):
    with pytest.raises(AssertionError, match=f"CYACT_MEMORY_CACHE must .*'{text}'"):
        run_python("import cyact", CYACT_MEMORY_CACHE=text)

"""The thread count, the choice of instruction set, and what the environment says about them."""

import os
from pathlib import Path

import numpy as np
import pytest
from support import run_python

import cyact
from cyact._runtime.settings import cpu_quotas


def default_threads(ours=None, openmp=None, before=""):
    code = f"{before}\nimport cyact; print(cyact.get_num_threads())"
    return int(run_python(code, CYACT_NUM_THREADS=ours, OMP_NUM_THREADS=openmp))


@pytest.fixture(scope="module")
def usable_cpus():
    return default_threads()


def test_set_num_threads():
    for threads in (1, 7, np.int64(3)):
        cyact.set_num_threads(threads)
        assert cyact.get_num_threads() == cyact.config()["threads"] == threads


@pytest.mark.parametrize("threads", [0, -1, 2.5, "2", None])
def test_a_bad_thread_count_changes_nothing(threads):
    cyact.set_num_threads(3)
    with pytest.raises((TypeError, ValueError), match="thread"):
        cyact.set_num_threads(threads)
    assert cyact.get_num_threads() == 3


@pytest.mark.parametrize(
    ("ours", "openmp", "expected"), [("5", "3", 5), (None, "3", 3), (None, "5,2", 5), ("", "3", 3)]
)
def test_the_environment_sets_the_default(ours, openmp, expected):
    assert default_threads(ours, openmp) == expected


@pytest.mark.parametrize("openmp", ["", "0", "-2", "many"])
def test_a_senseless_omp_num_threads_is_ignored(openmp, usable_cpus):
    assert default_threads(openmp=openmp) == usable_cpus


def test_a_senseless_cyact_num_threads_is_an_error():
    with pytest.raises(AssertionError, match=r"CYACT_NUM_THREADS.*'many'"):
        default_threads(ours="many")


@pytest.mark.parametrize(
    ("membership", "files", "quotas"),
    [
        ("0::/", {"cpu.max": "max 100000"}, []),
        ("0::/", {"cpu.max": "150000 100000"}, [2]),
        ("0::/pod/job", {"pod/cpu.max": "300000 100000", "pod/job/cpu.max": "max 100000"}, [3]),
        ("0::/not/mounted", {"cpu.max": "10000 100000"}, [1]),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "400000", "cpu/cpu.cfs_period_us": "100000"}, [4]),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, []),
        *(
            (
                f"3:{listed}:/job",
                {f"{mount}/job/cpu.cfs_quota_us": "200", f"{mount}/job/cpu.cfs_period_us": "100"},
                [2],
            )
            for listed in ("cpu,cpuacct", "cpuacct,cpu")
            for mount in ("cpu,cpuacct", "cpuacct,cpu", "cpu")
        ),
        ("", {}, []),
    ],
)
def test_a_containers_cpu_quota_is_found(tmp_path, membership, files, quotas):
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text and text + "\n")
    assert set(cpu_quotas(str(tmp_path / "membership"), str(tmp_path))) == set(quotas)


def test_the_default_is_within_the_machine(usable_cpus):
    assert 1 <= usable_cpus <= os.cpu_count()


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="no CPU affinity here")
def test_the_default_respects_cpu_affinity():
    pin = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"
    assert default_threads(before=pin) == 1


def test_config():
    config = cyact.config()
    assert config.keys() == {"version", "isa", "available_isas", "threads", "memory_cache"}
    assert config["version"] == cyact.__version__
    assert config["isa"] == (os.environ.get("CYACT_ISA") or config["isa"])
    assert {"baseline", config["isa"]} <= set(config["available_isas"])


def test_the_widest_instruction_set_is_the_default():
    widest = [i for i in ("baseline", "avx2", "avx512") if i in cyact.config()["available_isas"]][
        -1
    ]
    assert run_python("import cyact; print(cyact.config()['isa'])", CYACT_ISA=None) == widest


@pytest.mark.parametrize("isa", ["baseline", "avx2", "avx512", "mmx"])
def test_cyact_isa_picks_the_loops_or_fails_at_import(isa):
    code = """
        try:
            import cyact
        except (ImportError, ValueError) as error:
            print("refused:", ascii(str(error)))
        else:
            print(cyact.config()["isa"], cyact.sigmoid([0.0] * 100).sum())
    """
    printed = run_python(code, CYACT_ISA=isa)
    if isa in cyact.config()["available_isas"]:
        assert printed == f"{isa} 50.0"
    else:
        assert all(word in printed for word in ("refused:", "CYACT_ISA", isa, "baseline"))


def test_get_include_holds_the_cython_declarations():
    assert (Path(cyact.get_include()) / "cyact" / "scalar.pxd").is_file()

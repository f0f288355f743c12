"""Each case needs a new interpreter, since the order of imports is what is tested."""

import subprocess
import sys

import pytest


def run(code, folder):
    done = subprocess.run(
        [sys.executable, "-W", "error", "-c", code], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_importing_cyact_loads_no_other_optional_package(tmp_path):
    code = "import sys, numpy; old = set(sys.modules); import cyact; print(*set(sys.modules) - old)"
    loaded = run(code, tmp_path)
    packages = {name.partition(".")[0] for name in loaded} - sys.stdlib_module_names
    assert {name for name in packages if "cython" not in name} <= {
        "cyact",
        "numpy",
        "threadpoolctl",
    }
    assert not {"numpy.ma", "cyact._interop"} & set(loaded)


def test_importing_cyact_leaves_the_import_system_alone(tmp_path):
    code = "import sys, numpy; old = list(sys.meta_path); import cyact; print(sys.meta_path == old)"
    assert run(code, tmp_path) == ["True"]


def test_cyact_works_without_threadpoolctl(tmp_path):
    code = "import sys; sys.modules['threadpoolctl'] = None; import cyact; print(cyact.relu(2))"
    assert run(code, tmp_path) == ["2.0"]


@pytest.mark.parametrize("imports", ["import threadpoolctl, cyact", "import cyact, threadpoolctl"])
def test_threadpoolctl_sees_and_limits_the_threads(imports, tmp_path):
    pytest.importorskip("threadpoolctl", "3.2")
    code = f"""{imports}
cyact.set_num_threads(3)
(info,) = [info for info in threadpoolctl.threadpool_info() if info["user_api"] == "cyact"]
print(info["num_threads"], info["version"] == cyact.config()["version"])
for limits, user_api in (1, None), (2, "cyact"), (1, "blas"):
    with threadpoolctl.threadpool_limits(limits, user_api):
        print(cyact.get_num_threads())
print(cyact.get_num_threads())
"""
    assert run(code, tmp_path) == ["3", "True", "1", "2", "3", "3"]


def test_a_threadpoolctl_without_plug_ins_still_imports(tmp_path):
    (tmp_path / "threadpoolctl.py").write_text("__version__ = '3.1.0'")
    assert run("import cyact, threadpoolctl; print(threadpoolctl.__version__)", tmp_path) == [
        "3.1.0"
    ]

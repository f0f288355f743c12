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


def test_importing_cyact_loads_no_optional_package(tmp_path):
    code = "import sys, numpy; old = set(sys.modules); import cyact; print(*set(sys.modules) - old)"
    loaded = run(code, tmp_path)
    packages = {name.partition(".")[0] for name in loaded} - sys.stdlib_module_names
    assert {name for name in packages if "cython" not in name} <= {"cyact", "numpy"}
    assert not {"numpy.ma", "cyact._interop"} & set(loaded)


@pytest.mark.parametrize(
    "imports",
    [
        "import threadpoolctl, cyact",
        "import cyact, threadpoolctl",
        "import cyact, importlib.util as u; u.find_spec('threadpoolctl'); import threadpoolctl",
    ],
)
def test_threadpoolctl_sees_and_limits_the_threads(imports, tmp_path):
    pytest.importorskip("threadpoolctl", "3.2")
    code = f"""{imports}
cyact.set_num_threads(3)
(info,) = [info for info in threadpoolctl.threadpool_info() if info["user_api"] == "cyact"]
print(info["num_threads"], info["version"] == cyact.config()["version"])
for limits, user_api in (1, None), (2, "cyact"), (1, "blas"):
    with threadpoolctl.threadpool_limits(limits, user_api):
        print(cyact.get_num_threads())
print(cyact.get_num_threads(), type(threadpoolctl.__loader__).__name__)
"""
    assert run(code, tmp_path) == ["3", "True", "1", "2", "3", "3", "SourceFileLoader"]


def test_a_threadpoolctl_without_plug_ins_still_imports(tmp_path):
    (tmp_path / "threadpoolctl.py").write_text("__version__ = '3.1.0'")
    assert run("import cyact, threadpoolctl; print(threadpoolctl.__version__)", tmp_path) == [
        "3.1.0"
    ]

"""Each kernel is one piece of code. A call to a formula or a step would spill every vector."""

import platform
import re
import shutil
from pathlib import Path

import pytest
from consumers import run

import cyact

pytestmark = pytest.mark.skipif(
    (platform.system(), platform.machine()) != ("Linux", "x86_64") or not shutil.which("objdump"),
    reason="needs objdump on x86-64 Linux",
)

MODULES = sorted(Path(cyact.__file__).parent.glob("_kernels/avx2/*.so"))
CALLERS = ("_offer", "_apply_loop")  # They call Python, and another kernel.


@pytest.mark.parametrize("module", MODULES, ids=lambda path: path.name.partition(".")[0])
def test_no_kernel_calls_the_math_or_a_pointer(module):
    listing = run("objdump", "-d", "--no-show-raw-insn", module)
    functions = re.findall(r"<\w*__pyx_f_(\w+)[\w.]*>:\n((?:.+\n)+)", listing)
    kernels = "".join(code for name, code in functions if not name.endswith(CALLERS))
    assert "%ymm" in kernels
    assert re.findall(r"\scall +(\*%.*|.*5cyact_5_(?:math|simd).*)", kernels) == []


@pytest.mark.parametrize("module", MODULES, ids=lambda path: path.name.partition(".")[0])
def test_a_row_kernel_keeps_its_fields_in_registers(module):
    # If a loop over them is not unrolled, they take 5 KB more of the stack and thrice the time.
    frames = re.findall(r"sub +\$0x(\w+),%rsp", run("objdump", "-d", module))
    assert max(int(size, 16) for size in frames) < 8192

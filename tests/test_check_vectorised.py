"""tools/check_vectorised.py tells a vectorised loop from the ways of not being one."""

import platform
import shutil

import pytest
from consumers import run

pytest.importorskip("scipy")
pytestmark = pytest.mark.skipif(
    (platform.system(), platform.machine()) != ("Linux", "x86_64")
    or not all(map(shutil.which, ["gcc", "objdump"])),
    reason="needs GCC and objdump on x86-64 Linux",
)

# Two loops in a function, as for an activation's default and other parameters.
SOURCE = """
float elsewhere(float);
extern volatile float unknown;
#define LOOP(value) for (long start = 0; start < n; start += 16) \\
    _Pragma("omp simd") for (long i = 0; i < 16; i++) x[start + i] = value;
void __pyx_fuse_0__pyx_f_5cyact_8_kernels_6avx512_scale_loop(float* x, long n, float factor) {
    if (factor == 1) { LOOP(x[start + i] + 3) } else { LOOP(SECOND) }
}
"""
PRODUCT = "-DSECOND=x[start+i]*factor"


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (PRODUCT, None),
        (f"{PRODUCT} -fno-tree-vectorize -fno-openmp-simd", "is not vectorised"),
        (f"{PRODUCT} -mno-avx512f -mavx2", "widest registers"),
        ("-DSECOND=elsewhere(x[start+i])", "it has `call"),
        ("-DSECOND=x[start+i]+unknown", "scale_loop[float]: a loop is not vectorised"),
        (f"{PRODUCT} -fvisibility=hidden -s", "no loops found"),
    ],
)
def test_the_verdict(flags, complaint, tmp_path):
    from check_vectorised import faults

    binary = tmp_path / "avx512.so"
    usual = "-xc - -shared -fPIC -O3 -fopenmp-simd -mavx512f -mprefer-vector-width=512"
    run("gcc", *usual.split(), *flags.split(), "-o", binary, input=SOURCE)
    found = faults(binary)
    assert complaint in found[0] if complaint else found == []

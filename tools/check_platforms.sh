#!/usr/bin/env bash
# Builds and tests cyact in ways that a plain `pytest` does not. For Debian on x86-64.
#
#   tools/check_platforms.sh CHECK...
#
#   package       the sdist and its wheel: contents, twine, auditwheel, an example, oldest NumPy
#   installs      installing from a git URL, and in editable mode
#   old-cpus      the cyact that $PYTHON has installed, on an emulated Nehalem and Haswell
#   suite         a build and the tests for $PYTHON, which may be any supported version
#   clang         the same with clang
#   sanitizers    the same under AddressSanitizer and UndefinedBehaviorSanitizer
#   aarch64       a cross build, and the kernels' tests under emulation
#   windows       a cross build with MinGW compiles and links
#   workflows     actionlint, and the wheels that cibuildwheel would build
#
# CYACT_ISA picks the loops that the tests run on.
# docs/platforms.md lists what each needs. Everything is made in build/platforms.
set -euo pipefail
cd "$(dirname "$0")/.."

PYTHON=${PYTHON:-python3}
version=$("$PYTHON" -c 'import sysconfig; print(sysconfig.get_python_version())')
work=$PWD/build/platforms
export PIP_COMPILE=0 PIP_QUIET=1

# Makes an environment in $here, and installs these into it.
environment() {
    "$PYTHON" -m venv "$here/env"
    bin=$here/env/bin
    "$bin/pip" install "$@"
}

# Unpacks a fresh sdist in $here/source, so that no earlier build's objects are reused.
source_tree() {
    environment build "setuptools>=80" Cython numpy "$@"
    "$bin/python" -m build --sdist --no-isolation --outdir "$here/dist" >"$here/sdist.log" 2>&1 ||
        { cat "$here/sdist.log"; exit 1; }
    mkdir "$here/source"
    tar -xf "$here"/dist/*.tar.gz -C "$here/source" --strip-components 1
}

install_for_tests() {
    source_tree
    "$bin/pip" install --no-build-isolation "$here/source[test]"
}

check_package() {
    source_tree twine "readme_renderer[md]" auditwheel patchelf scikit-learn
    "$bin/pip" wheel --no-deps --no-cache-dir --wheel-dir "$here/dist" "$here"/dist/*.tar.gz
    local wheel=("$here"/dist/*.whl)
    "$bin/python" tools/check_archives.py "$here"/dist/*.tar.gz "${wheel[0]}"
    "$bin/twine" check --strict "$here"/dist/*
    "$bin/auditwheel" show "${wheel[0]}"
    PATH=$bin:$PATH auditwheel repair --wheel-dir "$here/repaired" "${wheel[0]}"
    "$bin/python" tools/check_archives.py "$here"/dist/*.tar.gz "$here"/repaired/*.whl
    "$bin/pip" install "${wheel[0]}[test]" "numpy==2.0.0"
    "$bin/python" examples/digits.py
    "$bin/pytest" -q
}

check_installs() {
    git clone --quiet . "$here/clone"
    environment scikit-learn "git+file://$here/clone"
    (cd "$here/clone" && "$bin/python" examples/digits.py)
    "$bin/pip" install --editable "$here/clone[test]"
    "$bin/python" -P -c 'import cyact; print(cyact.__file__)' | grep -F "$here/clone/cyact"
    (cd "$here/clone" && "$bin/pytest" -q tests/{math/test_known_values,bindings/test_linking}.py)
    git -C "$here/clone" status --porcelain | diff /dev/null -  # All that was made is ignored.
}

check_old-cpus() {
    local python pair
    python=$("$PYTHON" -c 'import sys; print(sys.executable)')
    for pair in Nehalem:baseline Haswell:avx2; do
        # If OpenBLAS is pinned to a newer core than the emulated one, NumPy crashes on import.
        local run=(qemu-x86_64 -cpu "${pair%:*},check=off" -E "OPENBLAS_CORETYPE=${pair%:*}")
        run+=("$python" -P)
        "${run[@]}" -c 'import cyact; print(cyact.config()["isa"])' | diff - <(echo "${pair#*:}")
        # qemu 7.2 flushes subnormal float16 results, which a real CPU does not.
        "${run[@]}" -m pytest -q -k "not float16" tests/{math/test_known_values,ops/test_gates}.py \
            tests/math/test_accuracy.py::test_{extreme_inputs,the_worst_inputs_found_are_within_bounds}
    done
}

check_suite() {
    install_for_tests
    "$bin/python" -VV
    "$bin/pytest" -q
}

check_clang() {
    export CC=clang CXX=clang++ LDSHARED="clang -shared"
    install_for_tests
    "$bin/pytest" -q
}

check_sanitizers() {
    local flags="-fsanitize=address,undefined -fno-sanitize-recover=all"
    # Python's own flags include -fwrapv, which would hide signed overflow.
    CFLAGS="$flags -fno-wrapv -fno-inline" LDFLAGS=$flags install_for_tests
    # Python's allocator would hide small overruns, and it frees little at exit.
    export PYTHONMALLOC=malloc ASAN_OPTIONS=detect_leaks=0 UBSAN_OPTIONS=print_stacktrace=1
    LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)" \
        "$bin/pytest" -q --capture=sys --ignore=tests/{project,kernels/test_inlining.py}
}

# Puts another platform's Python in $here/python, and its packages in $here/site.
foreign_python() {
    micromamba create -qy -p "$here/python" -c conda-forge --platform "$1" "python=$version"
    "$bin/pip" install --target "$here/site" --platform "$2" --only-binary :all: \
        numpy pytest mpmath ml_dtypes
}

# Builds cyact into $here/site with $CC, for a platform. Further arguments go to build_ext.
cross_build() (
    export _PYTHON_HOST_PLATFORM=$1 LDSHARED="$CC -shared" SETUPTOOLS_EXT_SUFFIX=.so
    export CFLAGS="$CFLAGS -I$here/site/numpy/_core/include"
    cd "$here/source"
    "$bin/python" setup.py --quiet build --build-lib "$here/site" build_ext "${@:2}" >/dev/null
)

check_aarch64() {
    source_tree
    foreign_python linux-aarch64 manylinux_2_28_aarch64
    CC=aarch64-linux-gnu-gcc CFLAGS=-I$here/python/include/python$version cross_build linux-aarch64
    PYTHONPATH=$here/site qemu-aarch64 -L /usr/aarch64-linux-gnu "$here/python/bin/python" \
        -P -m pytest -q tests/math tests/kernels/test_page_edges.py \
        tests/ops/test_{softmax,losses,gates,dropout}.py
}

check_windows() {
    source_tree
    foreign_python win-64 win_amd64
    CC=x86_64-w64-mingw32-gcc CFLAGS="-DMS_WIN64 -I$here/python/include" \
        cross_build mingw-x86_64 --library-dirs "$here/python" --libraries "python${version/./}"
    x86_64-w64-mingw32-objdump -p "$here/site/cyact/_kernels/avx512/softmax.so" | grep PyInit_
}

check_workflows() {
    environment cibuildwheel
    actionlint
    for platform in linux:x86_64,aarch64 macos:x86_64,arm64 windows:AMD64; do
        "$bin/cibuildwheel" --print-build-identifiers \
            --platform "${platform%:*}" --archs "${platform#*:}" | xargs
    done
}

for check in "${@:-none}"; do
    declare -F "check_$check" >/dev/null || { sed -n '2,/^set /s/^# \?//p' "$0"; exit 2; }
done
for check in "$@"; do
    here=$work/$check
    rm -rf "$here"
    mkdir -p "$here"
    SECONDS=0
    ("check_$check")
    echo "$check: passed in $SECONDS s"
done

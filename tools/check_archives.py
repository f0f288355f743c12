"""Fails unless an sdist holds only sources, and the wheel made from it only what users need.

python tools/check_archives.py SDIST WHEEL
"""

import re
import sys
import tarfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from zipfile import ZipFile

LARGEST_WHEEL = 4_000_000
BUILT = re.compile(r".*\.(o|so|pyd|pyc)|(.*/)?build/.*|cyact/.*\.c")


def expected_in_wheel(source: str) -> list[str]:
    """What a file of the sdist becomes. A compiled module is named without its suffix."""
    path = PurePosixPath(source.removesuffix(".in"))
    folder = path.parent.as_posix()
    if path.parts[0] != "cyact" or path.suffix in (".h", ".tempita"):
        return []
    if path.suffix == ".pxd":
        is_public = folder in ("cyact", "cyact/_math") or path.name == "primitives.pxd"
        return [str(path)] if is_public else []
    if path.suffix == ".pyx" and folder == "cyact/_kernels":
        return [f"{folder}/{isa}/{path.stem}" for isa in ("baseline", "avx2", "avx512")]
    return [str(path).removesuffix(".pyx")]


def faults(sdist: Path, wheel: Path) -> Iterator[str]:
    """For a wheel for x86-64 Linux or macOS, which has every module."""
    with tarfile.open(sdist) as archive:
        sources = {each.name.partition("/")[2] for each in archive if each.isfile()}
    with ZipFile(wheel) as archive:
        files = [name for name in archive.namelist() if ".dist-info/" not in name]
    shipped = {name.partition(".cpython")[0] for name in files if not name.endswith("/")}
    expected = {"cyact/py.typed", *(name for each in sources for name in expected_in_wheel(each))}

    for name in sorted(sources):
        if BUILT.fullmatch(name) or f"{name}.in" in sources:
            yield f"the sdist has {name}, which the build makes"
    yield from (f"the wheel lacks {name}" for name in sorted(expected - shipped))
    yield from (f"the wheel has no need of {name}" for name in sorted(shipped - expected))
    if wheel.stat().st_size > LARGEST_WHEEL:
        yield f"the wheel is over {LARGEST_WHEEL:,} bytes"


if __name__ == "__main__":
    sdist, wheel = map(Path, sys.argv[1:])
    print(f"{wheel.name}: {wheel.stat().st_size:,} bytes")
    sys.exit("\n".join(faults(sdist, wheel)) or None)

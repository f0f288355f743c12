"""Fails if a hot loop is no longer vectorised, going by the object code.

    python tools/check_vectorised.py                 every build in the installed cyact
    python tools/check_vectorised.py PATH/avx2*.so   these builds, for x86-64 or aarch64

Nothing is run, so AVX-512 is checked on any CPU. It needs GNU objdump (or set OBJDUMP) and SciPy.

Every function of cyact/_kernels is hot unless it is listed here. A hot function must have an
innermost loop that uses the widest registers, and none that computes on single floats or calls.
"""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

# These take one number, gather, fold lanes or only copy, or take types that few vectors can.
COLD = re.compile(
    r"register|copy_\w+|label_weights_loop|count_labels|fold_rows|\w+_of_numbers"
    r"|(read|write)_(bool|u?int\d+|float32|float64)"
)
HALF_CONVERSION = re.compile(r"(read|write)_b?float16")

WIDEST = {"baseline": r"%xmm|\bv\d+\.\d+[bhsd]|\bq\d+\b", "avx2": "%[yz]mm", "avx512": "%zmm"}
SCALAR = re.compile(
    r"v?(add|sub|mul|div|sqrt|min|max|u?comi|cmp\w*|fn?m(add|sub)\d+)s[sd] |v?cvt(ss2sd|sd2ss) "
    r"|f(add|sub|n?mul|div|sqrt|min\w*|max\w*|c?cmpe?|n?madd|n?msub|csel|cvt) +[sd]\d"
)
PACKED = re.compile(r"v?(?!mov)\w+p[sd] |v?p(?!ush|op|refetch)\w+ |\w+ +(v\d+\.\d+[bhsd]|q\d)")
# Data is contiguous, so a gather means that the compiler vectorised the wrong loop of a nest.
CALL_OR_GATHER = re.compile(r"(call|bl|blr|vp?(gather|scatter)\w+) ")
JUMP = re.compile(r"(?:j\w+|b|b\.\w+|[ct]bn?z) .*?\b([0-9a-f]+) <")
NO_FALL_THROUGH = re.compile(r"(jmp|b|br|ret|ud2)( |$)")

Code = dict[int, str]  # Instructions by address.


class Function(NamedTuple):
    name: str
    variant: str
    code: Code


def disassemble(binary: Path) -> list[Function]:
    """The functions that Cython made from cdef functions."""
    command = [os.environ.get("OBJDUMP", "objdump"), "-d", "--no-show-raw-insn", str(binary)]
    listing = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    heading = r"<(?:__pyx_fuse_(\d+))?__pyx_f_5cyact_8_kernels_\d+[a-z0-9]+_(\w+)[\w.]*>:\n"
    return [
        Function(name, {"0": "[float]", "1": "[double]"}.get(fused, ""), instructions(body))
        for fused, name, body in re.findall(heading + r"((?:.+\n)+)", listing)
    ]


def instructions(body: str) -> Code:
    lines = re.findall(r"^ *([0-9a-f]+):\s+(.+)", body, re.MULTILINE)
    return {int(address, 16): text.replace("\t", " ") for address, text in lines}


def flow(code: Code) -> csr_array:
    """Which instruction can follow which, by position."""
    position = {address: i for i, address in enumerate(code)}
    edges = []
    for i, text in enumerate(code.values()):
        if i + 1 < len(code) and not NO_FALL_THROUGH.match(text):
            edges.append((i, i + 1))
        if (jump := JUMP.match(text)) and int(jump[1], 16) in position:
            edges.append((i, position[int(jump[1], 16)]))
    return csr_array((np.ones(len(edges)), np.reshape(edges, (-1, 2)).T), (len(code), len(code)))


def innermost_loops(graph: csr_array, among: np.ndarray) -> Iterator[np.ndarray]:
    """A loop's instructions all reach each other. Without its entry, only nested ones do."""
    _, labels = connected_components(graph[among][:, among], connection="strong")
    for label in np.flatnonzero(np.bincount(labels) > 1):
        loop = among[labels == label]
        is_entry = graph[:, loop].sum(axis=0) > graph[loop][:, loop].sum(axis=0)
        yield from list(innermost_loops(graph, np.delete(loop, is_entry.argmax()))) or [loop]


def slow_instructions(loop: np.ndarray) -> list[str]:
    """A vectorised loop may still test a parameter or two, but not each of its 16 lanes."""
    scalar = [line for line in loop if SCALAR.match(line)]
    packed = sum(1 for line in loop if PACKED.match(line))
    forbidden = [line for line in loop if CALL_OR_GATHER.match(line)]
    return forbidden or (scalar if len(scalar) >= min(16, packed / 2) else [])


def fault(function: Function, isa: str) -> str | None:
    lines = np.array(list(function.code.values()))
    loops = [lines[at] for at in innermost_loops(flow(function.code), np.arange(len(lines)))]
    slow = [slow_instructions(loop) for loop in loops]
    is_conversion = HALF_CONVERSION.fullmatch(function.name)
    if any(slow) and not is_conversion:  # Those finish their runs one element at a time.
        return f"a loop is not vectorised: it has `{max(slow, key=len)[0]}`"
    widest = WIDEST["avx2" if is_conversion and isa == "avx512" else isa]
    vectorised = [loop for loop, found in zip(loops, slow, strict=True) if not found]
    if not any(re.search(widest, line) for loop in vectorised for line in loop):
        return "no loop uses the widest registers"
    return None


def faults(binary: Path) -> list[str]:
    isa = binary.name.partition(".")[0]
    hot = [each for each in disassemble(binary) if not COLD.fullmatch(each.name)]
    if not hot:
        return [f"{isa}: no loops found. Is {binary} stripped?"]
    found = [
        f"{isa}: {each.name}{each.variant}: {why}" for each in hot if (why := fault(each, isa))
    ]
    print(f"{isa}: {len(hot) - len(found)} of {len(hot)} hot functions are vectorised")
    return found


def installed_builds() -> list[Path]:
    folder = Path(find_spec("cyact").origin).with_name("_kernels")
    return sorted(folder.glob(f"*{EXTENSION_SUFFIXES[0]}")) or sys.exit(f"{folder} is not built")


if __name__ == "__main__":
    binaries = [Path(name) for name in sys.argv[1:]] or installed_builds()
    sys.exit("\n".join(line for binary in binaries for line in faults(binary)) or None)

"""Picks the inner loops for this CPU."""

import os
from importlib import import_module

from cyact._kernels.modules import MODULES

cdef extern from *:
    """
    #if defined(__x86_64__) || defined(_M_X64)
    #if defined(_MSC_VER) && !defined(__clang__)
    #include <intrin.h>
    #define cyact_cpuid(leaf, r) __cpuidex((int*)(r), leaf, 0)
    #define cyact_saved_registers() ((unsigned)_xgetbv(0))
    #else
    #define cyact_cpuid(leaf, r) \\
        __asm__("cpuid" : "=a"(r[0]), "=b"(r[1]), "=c"(r[2]), "=d"(r[3]) : "a"(leaf), "c"(0))
    static unsigned cyact_saved_registers(void) {
        unsigned low, high;
        __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
        return low;
    }
    #endif
    #else
    #define cyact_cpuid(leaf, r) (r[0] = r[1] = r[2] = r[3] = 0)
    #define cyact_saved_registers() 0
    #endif
    """
    void cpuid "cyact_cpuid"(unsigned leaf, unsigned* registers)
    unsigned saved_registers "cyact_saved_registers"()


cdef bint has_bits(unsigned register, tuple positions):
    return all([register >> position & 1 for position in positions])


cdef tuple usable_isas():
    # The CPU must have the instructions, and the OS must save their registers.
    cdef unsigned[4] highest, basic, extended
    cpuid(0, highest)
    if highest[0] < 7:
        return ("baseline",)
    cpuid(1, basic)
    cpuid(7, extended)
    if not (has_bits(basic[2], (12, 27, 28, 29))  # FMA, OSXSAVE, AVX, F16C
            and has_bits(extended[1], (5,))  # AVX2
            and has_bits(saved_registers(), (1, 2))):
        return ("baseline",)
    if not (has_bits(extended[1], (16, 17, 28, 30, 31))  # AVX-512 F, DQ, CD, BW, VL
            and has_bits(saved_registers(), (5, 6, 7))):
        return ("baseline", "avx2")
    return ("baseline", "avx2", "avx512")


AVAILABLE = usable_isas()
CHOSEN = os.environ.get("CYACT_ISA", "").strip().lower() or AVAILABLE[len(AVAILABLE) - 1]
if CHOSEN not in AVAILABLE:
    raise ImportError(
        f"CYACT_ISA is {CHOSEN!r}, but on this CPU it must be one of: {', '.join(AVAILABLE)}"
    )
# Imported only now, since even a module's start-up code may use its wide instructions.
LOOPS = {}
for module in MODULES:
    LOOPS |= import_module(f"cyact._kernels.{CHOSEN}.{module}").LOOPS


cdef void* find_loop(str name, Precision precision) except? NULL:
    # NULL if there is none for a half type.
    addresses = LOOPS[name]
    return <void*><size_t>(addresses[precision] if precision < len(addresses) else 0)

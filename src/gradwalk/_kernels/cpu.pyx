"""Which kernel builds this processor and its operating system can run."""

cdef extern from "cpu.h":
    void cpuid(unsigned leaf, unsigned* registers)
    unsigned saved_state()


cdef bint has(unsigned register_, unsigned bits):
    return register_ & bits == bits


def builds():
    """The names of the builds, slowest first."""
    cdef unsigned[4] highest, basic, extended  # each is EAX, EBX, ECX, EDX
    cpuid(0, highest)
    cpuid(1, basic)
    cpuid(7, extended)
    if highest[0] < 7 or not has(basic[2], 1 << 12 | 1 << 27 | 1 << 28):  # FMA, XGETBV, AVX
        return ["baseline"]
    if not (has(extended[1], 1 << 5) and has(saved_state(), 0x06)):  # AVX2, with its registers saved
        return ["baseline"]
    # AVX-512 F, DQ, CD, BW and VL, all of which MSVC's /arch:AVX512 may use
    if not (has(extended[1], 0xD0030000U) and has(saved_state(), 0xE6)):
        return ["baseline", "avx2"]
    return ["baseline", "avx2", "avx512"]

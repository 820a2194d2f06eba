/* CPUID and XGETBV. On other processors every register reads as zero. */
#if defined(_MSC_VER) && defined(_M_X64) && !defined(__clang__)
#  include <intrin.h>
#  define cpuid(leaf, out) __cpuidex((int *)(out), leaf, 0)
#  define saved_state() ((unsigned)_xgetbv(0))
#elif defined(__x86_64__)
#  include <cpuid.h>
#  define cpuid(leaf, out) __cpuid_count(leaf, 0, (out)[0], (out)[1], (out)[2], (out)[3])
static unsigned saved_state(void) {
    unsigned low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}
#else
#  define cpuid(leaf, out) ((out)[0] = (out)[1] = (out)[2] = (out)[3] = 0)
#  define saved_state() 0u
#endif

/* Compiler hints: a SIMD register's type, prefetching and inlining. All arithmetic is in Cython. */
#if (defined(__GNUC__) || defined(__clang__)) && LANES != 1
#  ifndef LANES
#    if defined(__AVX512F__)
#      define LANES 8
#    elif defined(__AVX2__)
#      define LANES 4
#    else
#      define LANES 2
#    endif
#  endif
typedef double lanes __attribute__((vector_size(8 * LANES), aligned(8)));
#  define ZEROS ((lanes){0})
#  define prefetch(address, ahead) __builtin_prefetch((const void *)((size_t)(address) + (ahead)))
#  undef CYTHON_INLINE
#  define CYTHON_INLINE inline __attribute__((always_inline))
#else /* MSVC has no vector type with operators: one lane, and its own vectoriser does what it can */
#  define LANES 1
typedef double lanes;
#  define ZEROS 0.0
#  define prefetch(address, ahead) ((void)0)
#  ifdef _MSC_VER
#    pragma fp_contract(off) /* fusing across statements would break the double-double sums */
#  endif
#endif

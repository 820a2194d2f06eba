/* Compiler hints: a SIMD register's types and rearrangements, prefetching and inlining. All arithmetic is in Cython. */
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
typedef long long masks __attribute__((vector_size(8 * LANES), aligned(8)));
#  define ZEROS ((lanes){0})
#  if LANES == 8
#    define EACH(f, a) f(a, 0), f(a, 1), f(a, 2), f(a, 3), f(a, 4), f(a, 5), f(a, 6), f(a, 7)
#  elif LANES == 4
#    define EACH(f, a) f(a, 0), f(a, 1), f(a, 2), f(a, 3)
#  else
#    define EACH(f, a) f(a, 0), f(a, 1)
#  endif
#  define AT(x, k) (x)[k]
#  define EVERY_OTHER(start, k) (start + 2 * k)
#  define widen(x) ((lanes){EACH(AT, x)})
#  ifdef __clang__
#    define alternate(a, b, start) __builtin_shufflevector(a, b, EACH(EVERY_OTHER, start))
#  else
#    define alternate(a, b, start) __builtin_shuffle(a, b, (masks){EACH(EVERY_OTHER, start)})
#  endif
#  define prefetch(address, ahead) __builtin_prefetch((const void *)((size_t)(address) + (ahead)))
#  undef CYTHON_INLINE
#  define CYTHON_INLINE inline __attribute__((always_inline))
#else /* MSVC has no vector type with operators: one lane, and its own vectoriser does what it can */
#  define LANES 1
typedef double lanes;
typedef long long masks;
#  define ZEROS 0.0
#  define widen(x) ((double)*(x))
#  define alternate(a, b, start) (start ? b : a)
#  define prefetch(address, ahead) ((void)0)
#  ifdef _MSC_VER
#    pragma fp_contract(off) /* fusing across statements would break the double-double sums */
#  endif
#endif

/* The scheduler's names: to let another thread have this core, and on Linux to tell which core and thread this is. */
#ifdef _WIN32
__declspec(dllimport) int __stdcall SwitchToThread(void);
#  define give_way SwitchToThread
#else
#  include <sched.h>
#  define give_way sched_yield
#endif
#ifdef __linux__
#  define current_core sched_getcpu
#  define thread_id PyThread_get_thread_native_id
#else
#  define current_core() -1
#  define thread_id() 0
#endif

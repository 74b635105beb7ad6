// What every dialect has, in host C++. It follows abi.h, and includes nothing, to compile quickly.

typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;

namespace hetd_shim {

namespace abi = hetd::doubles::abi;

// The work-items of a group take turns on one thread.
static thread_local const abi::WorkItem* item;

inline void Barrier() {
  const abi::WorkItem* const mine = item;
  mine->barrier();
  asm volatile("" ::: "memory");
  item = mine;
}

template <typename T>
constexpr bool kIsPointer = false;
template <typename T>
constexpr bool kIsPointer<T*> = true;

template <typename T>
T Load(const void* place) {
  T value;
  __builtin_memcpy(&value, place, sizeof value);
  return value;
}

// Unnamed, or the dynamic loader would merge the tables of two modules' kernels of one name.
namespace {

template <auto kKernel>
struct Describe;
template <typename... P, void (*kKernel)(P...)>
struct Describe<kKernel> {
  static void Run(const abi::WorkItem* me, void* const* arguments) {
    // Unlike a call's arguments, those in braces are evaluated in order.
    struct Call {
      Call(P... values) { kKernel(values...); }
    };
    item = me;
    Call{Load<P>(*arguments++)...};
  }
  static constexpr abi::Parameter kParameters[] = {{sizeof(P), kIsPointer<P>}..., {}};
  static constexpr abi::Entry kEntry = {Run, kParameters, sizeof...(P)};
};

}  // namespace

// Replaces *place by change(*place) atomically, since queues run on threads of their own.
template <typename T, typename Change>
T Update(volatile T* place, Change change) {
  T seen = *place;
  for (T wanted = change(seen);
       !__atomic_compare_exchange(place, &seen, &wanted, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
       wanted = change(seen)) {
  }
  return seen;
}

}  // namespace hetd_shim

#define HETD_ATOMIC(name, T, result)                              \
  inline T name(volatile T* place, T b) {                         \
    return hetd_shim::Update(place, [=](T a) { return result; }); \
  }
#define HETD_COMPARE_AND_SWAP(name, T)                                           \
  inline T name(volatile T* place, T expected, T b) {                            \
    return hetd_shim::Update(place, [=](T a) { return a == expected ? b : a; }); \
  }
#define HETD_REINTERPRET(name, To, From) \
  inline To name(From value) { return hetd_shim::Load<To>(&value); }

#define HETD_MIN_MAX(T)                            \
  inline T min(T a, T b) { return b < a ? b : a; } \
  inline T max(T a, T b) { return a < b ? b : a; }
HETD_MIN_MAX(int)
HETD_MIN_MAX(unsigned)
HETD_MIN_MAX(long)
HETD_MIN_MAX(unsigned long)
HETD_MIN_MAX(long long)
HETD_MIN_MAX(unsigned long long)

// clang-format off
#define HETD_UNARY_MATHS(X)                                                                        \
  X(acos) X(acosh) X(asin) X(asinh) X(atan) X(atanh) X(cbrt) X(ceil) X(cos) X(cosh) X(erf) X(erfc) \
  X(exp) X(exp2) X(exp10) X(expm1) X(fabs) X(floor) X(lgamma) X(log) X(log2) X(log10) X(log1p)     \
  X(logb) X(rint) X(round) X(sin) X(sinh) X(sqrt) X(tan) X(tanh) X(tgamma) X(trunc)
#define HETD_BINARY_MATHS(X) \
  X(atan2) X(copysign) X(fdim) X(fmax) X(fmin) X(fmod) X(hypot) X(nextafter) X(pow) X(remainder)
// clang-format on

#define HETD_UNARY(name)                                        \
  inline float name(float x) { return __builtin_##name##f(x); } \
  inline double name(double x) { return __builtin_##name(x); }
#define HETD_BINARY(name)                                                   \
  inline float name(float x, float y) { return __builtin_##name##f(x, y); } \
  inline double name(double x, double y) { return __builtin_##name(x, y); }
HETD_UNARY_MATHS(HETD_UNARY)
HETD_BINARY_MATHS(HETD_BINARY)

#define HETD_REAL(T, suffix)                                                \
  inline T min(T a, T b) { return fmin(a, b); }                             \
  inline T max(T a, T b) { return fmax(a, b); }                             \
  inline T rsqrt(T x) { return 1 / sqrt(x); }                               \
  inline T fma(T a, T b, T c) { return __builtin_fma##suffix(a, b, c); }    \
  inline T ldexp(T x, int n) { return __builtin_ldexp##suffix(x, n); }      \
  inline T frexp(T x, int* n) { return __builtin_frexp##suffix(x, n); }     \
  inline T modf(T x, T* whole) { return __builtin_modf##suffix(x, whole); } \
  inline bool isnan(T x) { return __builtin_isnan(x); }                     \
  inline bool isinf(T x) { return __builtin_isinf(x); }                     \
  inline bool isfinite(T x) { return __builtin_isfinite(x); }               \
  inline bool signbit(T x) { return __builtin_signbit(x); }
HETD_REAL(float, f)
HETD_REAL(double, )

inline int abs(int x) { return x < 0 ? -x : x; }
inline long abs(long x) { return x < 0 ? -x : x; }

// cuBLAS and hipBLAS: the common real routines, as loops on the host.
#pragma once

#include <vector>

#include "bfloat16.hpp"

// clang-format off
#define EMU_BLAS(name) EMU_EITHER(cublas##name, hipblas##name)
#define EMU_BLAS_(name) EMU_EITHER(CUBLAS_##name, HIPBLAS_##name)
#define EMU_REAL(name) EMU_EITHER(CUDA_R_##name, HIP_R_##name)
enum EMU_BLAS(Status_t) {
  EMU_BLAS_(STATUS_SUCCESS), EMU_BLAS_(STATUS_NOT_INITIALIZED), EMU_BLAS_(STATUS_ALLOC_FAILED), EMU_BLAS_(STATUS_INVALID_VALUE),
  EMU_BLAS_(STATUS_MAPPING_ERROR), EMU_BLAS_(STATUS_EXECUTION_FAILED), EMU_BLAS_(STATUS_INTERNAL_ERROR),
  EMU_BLAS_(STATUS_NOT_SUPPORTED), EMU_BLAS_(STATUS_ARCH_MISMATCH), EMU_EITHER(CUBLAS_STATUS_LICENSE_ERROR, HIPBLAS_STATUS_UNKNOWN),
};
enum EMU_BLAS(Operation_t) { EMU_BLAS_(OP_N) = EMU_EITHER(0, 111), EMU_BLAS_(OP_T), EMU_BLAS_(OP_C) };
enum EMU_BLAS(PointerMode_t) { EMU_BLAS_(POINTER_MODE_HOST), EMU_BLAS_(POINTER_MODE_DEVICE) };
enum EMU_BLAS(Math_t) { EMU_BLAS_(DEFAULT_MATH), EMU_BLAS_(TENSOR_OP_MATH), EMU_BLAS_(PEDANTIC_MATH), EMU_BLAS_(TF32_TENSOR_OP_MATH) };
enum EMU_BLAS(ComputeType_t) {
  EMU_BLAS_(COMPUTE_16F) = 64, EMU_BLAS_(COMPUTE_32F), EMU_BLAS_(COMPUTE_32F_PEDANTIC), EMU_BLAS_(COMPUTE_32F_FAST_16F),
  EMU_BLAS_(COMPUTE_32F_FAST_16BF), EMU_BLAS_(COMPUTE_32F_FAST_TF32), EMU_BLAS_(COMPUTE_64F), EMU_BLAS_(COMPUTE_32I),
};
#if EMU_HIP
#define HIPBLAS_H
enum hipblasGemmAlgo_t { HIPBLAS_GEMM_DEFAULT = 160 };
#else
#define CUBLAS_API_H_
enum cublasGemmAlgo_t { CUBLAS_GEMM_DEFAULT = -1, CUBLAS_GEMM_DFALT = -1, CUBLAS_GEMM_DEFAULT_TENSOR_OP = 99 };
#endif
typedef struct EmuBlas *EMU_BLAS(Handle_t);

namespace emu::blas {
using Status = EMU_BLAS(Status_t);
using Handle = EMU_BLAS(Handle_t);
using Operation = EMU_BLAS(Operation_t);
using Type = EMU_API(DataType);
using Compute = EMU_BLAS(ComputeType_t);
constexpr Status ok = EMU_BLAS_(STATUS_SUCCESS), invalid = EMU_BLAS_(STATUS_INVALID_VALUE);

template <class Use> void with_type(Type type, Use use) {
  switch (type) {
    case EMU_REAL(32F): return use(float());
    case EMU_REAL(64F): return use(double());
    case EMU_REAL(16F): return use(Small<10>());
    case EMU_REAL(16BF): return use(Small<7>());
    case EMU_REAL(8I): return use((signed char)0);
    case EMU_REAL(32I): return use(int());
    default: emu_lacks("a data type of cuBLAS");
  }
}
inline double get(const void *at, Type type, ptrdiff_t i = 0) {
  double value;
  with_type(type, [&](auto kind) { value = +((const decltype(kind) *)at)[i]; });
  return value;
}
inline void put(void *at, Type type, ptrdiff_t i, double value) { with_type(type, [&](auto kind) { ((decltype(kind) *)at)[i] = value; }); }
inline char *past(const void *at, Type type, long long count) {
  with_type(type, [&](auto kind) { at = (const decltype(kind) *)at + count; });
  return (char *)at;
}

struct Matrix {
  const void *at;
  Type type;
  int leading;
  bool turned;
  bool fits(int rows, int columns) const { return rows >= 0 && columns >= 0 && leading >= (turned ? columns : rows); }
  double operator()(int row, int column) const { return get(at, type, turned ? column + (ptrdiff_t)row * leading : row + (ptrdiff_t)column * leading); }
};
inline bool turns(Operation operation) { return operation != EMU_BLAS_(OP_N); }

EMU_QUICK inline double dot(const double *a, const double *b, int count) {
  double sum = 0;
  for (int i = 0; i < count; i++) sum += a[i] * b[i];
  return sum;
}

inline Status gemm(int m, int n, int k, double alpha, Matrix a, Matrix b, double beta, Matrix c) {
  if (!a.fits(m, k) || !b.fits(k, n) || !c.fits(m, n)) return invalid;
  std::vector<double> rows((size_t)m * k), column(k);
  for (int i = 0; i < m; i++) for (int l = 0; l < k; l++) rows[(size_t)i * k + l] = a(i, l);
  for (int j = 0; j < n; j++) {
    for (int l = 0; l < k; l++) column[l] = b(l, j);
    for (int i = 0; i < m; i++)
      put((void *)c.at, c.type, i + (ptrdiff_t)j * c.leading, alpha * dot(rows.data() + (size_t)i * k, column.data(), k) + (beta ? beta * c(i, j) : 0));
  }
  return ok;
}

// The type of alpha and beta.
inline Type scale(Compute compute) {
  return compute == EMU_BLAS_(COMPUTE_16F) ? EMU_REAL(16F) : compute == EMU_BLAS_(COMPUTE_64F) ? EMU_REAL(64F)
         : compute == EMU_BLAS_(COMPUTE_32I) ? EMU_REAL(32I) : EMU_REAL(32F);
}
#if !EMU_HIP
inline Type scale(Type compute) { return compute; }
#endif

template <class T> T &item(T *at, int i, int count, int step) { return at[(ptrdiff_t)(step < 0 ? i + 1 - count : i) * step]; }
inline Status move(int rows, int columns, int size, const void *from, int from_leading, void *to, int to_leading, CopyKind kind) {
  return copy_rows(to, (size_t)to_leading * size, from, (size_t)from_leading * size, (size_t)rows * size, columns, kind), ok;
}
}  // namespace emu::blas

#define EMU_ROUTINE(name) inline emu::blas::Status EMU_BLAS(name)
#define EMU_GEMM(S, T, type)                                                                                                  \
  EMU_ROUTINE(S##gemm)(Handle, Operation ta, Operation tb, int m, int n, int k, const T *alpha, const T *a, int lda,          \
                       const T *b, int ldb, const T *beta, T *c, int ldc) {                                                   \
    return gemm(m, n, k, get(alpha, type), {a, type, lda, turns(ta)}, {b, type, ldb, turns(tb)}, get(beta, type), {c, type, ldc}); \
  }                                                                                                                           \
  EMU_ROUTINE(S##gemmBatched)(Handle h, Operation ta, Operation tb, int m, int n, int k, const T *alpha, const T *const *a,   \
                              int lda, const T *const *b, int ldb, const T *beta, T *const *c, int ldc, int count) {          \
    for (int i = 0; i < count; i++) if (EMU_BLAS(S##gemm)(h, ta, tb, m, n, k, alpha, a[i], lda, b[i], ldb, beta, c[i], ldc)) return invalid; \
    return blas::ok;                                                                                                          \
  }                                                                                                                           \
  EMU_ROUTINE(S##gemmStridedBatched)(Handle h, Operation ta, Operation tb, int m, int n, int k, const T *alpha, const T *a,   \
      int lda, long long sa, const T *b, int ldb, long long sb, const T *beta, T *c, int ldc, long long sc, int count) {      \
    for (int i = 0; i < count; i++)                                                                                           \
      if (EMU_BLAS(S##gemm)(h, ta, tb, m, n, k, alpha, a + i * sa, lda, b + i * sb, ldb, beta, c + i * sc, ldc)) return invalid; \
    return blas::ok;                                                                                                          \
  }
#define EMU_EACH(count, ...) for (int i = 0; i < (count); i++) __VA_ARGS__; return blas::ok;
#define EMU_ROUTINES(S, s, T, type)                                                                                           \
  EMU_GEMM(S, T, type)                                                                                                        \
  EMU_ROUTINE(S##axpy)(Handle, int n, const T *alpha, const T *x, int dx, T *y, int dy) { EMU_EACH(n, item(y, i, n, dy) += *alpha * item(x, i, n, dx)) } \
  EMU_ROUTINE(S##scal)(Handle, int n, const T *alpha, T *x, int dx) { EMU_EACH(n, item(x, i, n, dx) *= *alpha) }              \
  EMU_ROUTINE(S##copy)(Handle, int n, const T *x, int dx, T *y, int dy) { EMU_EACH(n, item(y, i, n, dy) = item(x, i, n, dx)) } \
  EMU_ROUTINE(S##dot)(Handle, int n, const T *x, int dx, const T *y, int dy, T *out) {                                        \
    double sum = *out = 0;                                                                                                    \
    EMU_EACH(n, *out = sum += (double)item(x, i, n, dx) * item(y, i, n, dy))                                                  \
  }                                                                                                                           \
  EMU_ROUTINE(S##asum)(Handle, int n, const T *x, int dx, T *out) { double sum = *out = 0; EMU_EACH(n, *out = sum += fabs(item(x, i, n, dx))) } \
  EMU_ROUTINE(S##nrm2)(Handle h, int n, const T *x, int dx, T *out) { return EMU_BLAS(S##dot)(h, n, x, dx, x, dx, out), *out = sqrt(*out), blas::ok; } \
  EMU_ROUTINE(I##s##amax)(Handle, int n, const T *x, int dx, int *out) {                                                      \
    *out = n > 0;                                                                                                             \
    EMU_EACH(n, if (fabs(item(x, i, n, dx)) > fabs(item(x, *out - 1, n, dx))) *out = i + 1)                                   \
  }                                                                                                                           \
  EMU_ROUTINE(S##gemv)(Handle, Operation ta, int m, int n, const T *alpha, const T *a, int lda, const T *x, int dx,           \
                       const T *beta, T *y, int dy) {                                                                         \
    if (dx < 0 || dy != 1) emu_lacks("gemv with such strides");                                                               \
    int rows = turns(ta) ? n : m;                                                                                             \
    return gemm(rows, 1, m + n - rows, *alpha, {a, type, lda, turns(ta)}, {x, type, dx, true}, *beta, {y, type, rows});       \
  }                                                                                                                           \
  EMU_ROUTINE(S##geam)(Handle, Operation ta, Operation tb, int m, int n, const T *alpha, const T *a, int lda, const T *beta,  \
                       const T *b, int ldb, T *c, int ldc) {                                                                  \
    Matrix x{a, type, lda, turns(ta)}, y{b, type, ldb, turns(tb)};                                                            \
    EMU_EACH(n, for (int r = 0; r < m; r++) c[r + (ptrdiff_t)i * ldc] = (*alpha ? *alpha * x(r, i) : 0) + (*beta ? *beta * y(r, i) : 0)) \
  }

namespace emu::blas::routines {
EMU_ROUTINES(S, s, float, EMU_REAL(32F)) EMU_ROUTINES(D, d, double, EMU_REAL(64F))
EMU_GEMM(H, __half, EMU_REAL(16F))

template <class Kind> EMU_ROUTINE(GemmEx)(Handle, Operation ta, Operation tb, int m, int n, int k, const void *alpha, const void *a, Type at, int lda,
    const void *b, Type bt, int ldb, const void *beta, void *c, Type ct, int ldc, Kind compute, EMU_BLAS(GemmAlgo_t)) {
  return gemm(m, n, k, get(alpha, scale(compute)), {a, at, lda, turns(ta)}, {b, bt, ldb, turns(tb)}, get(beta, scale(compute)), {c, ct, ldc});
}
template <class Kind> EMU_ROUTINE(GemmStridedBatchedEx)(Handle h, Operation ta, Operation tb, int m, int n, int k, const void *alpha, const void *a, Type at,
    int lda, long long sa, const void *b, Type bt, int ldb, long long sb, const void *beta, void *c, Type ct, int ldc, long long sc, int count, Kind compute,
    EMU_BLAS(GemmAlgo_t) how) {
  EMU_EACH(count, if (EMU_BLAS(GemmEx)(h, ta, tb, m, n, k, alpha, past(a, at, i * sa), at, lda, past(b, bt, i * sb), bt, ldb, beta, past(c, ct, i * sc), ct, ldc, compute, how)) return invalid)
}
EMU_ROUTINE(DotEx)(Handle, int n, const void *x, Type xt, int dx, const void *y, Type yt, int dy, void *out, Type type, Type) {
  double sum = 0;
  for (ptrdiff_t i = 0; i < n; i++) sum += get(x, xt, i * dx) * get(y, yt, i * dy);
  return put(out, type, 0, sum), blas::ok;
}
EMU_ROUTINE(SetMatrix)(int m, int n, int size, const void *a, int lda, void *b, int ldb) { return move(m, n, size, a, lda, b, ldb, EMU_API(MemcpyHostToDevice)); }
EMU_ROUTINE(GetMatrix)(int m, int n, int size, const void *a, int lda, void *b, int ldb) { return move(m, n, size, a, lda, b, ldb, EMU_API(MemcpyDeviceToHost)); }
EMU_ROUTINE(SetVector)(int n, int size, const void *x, int dx, void *y, int dy) { return EMU_BLAS(SetMatrix)(1, n, size, x, dx, y, dy); }
EMU_ROUTINE(GetVector)(int n, int size, const void *x, int dx, void *y, int dy) { return EMU_BLAS(GetMatrix)(1, n, size, x, dx, y, dy); }
EMU_ROUTINE(Create)(Handle *handle) { return *handle = (Handle)malloc(1), blas::ok; }
EMU_ROUTINE(Destroy)(Handle handle) { return free(handle), blas::ok; }
EMU_ROUTINE(SetStream)(Handle, Stream) { return blas::ok; }
EMU_ROUTINE(SetPointerMode)(Handle, EMU_BLAS(PointerMode_t)) { return blas::ok; }
EMU_ROUTINE(SetMathMode)(Handle, EMU_BLAS(Math_t)) { return blas::ok; }
inline const char *EMU_EITHER(cublasGetStatusString, hipblasStatusToString)(Status status) { return status ? "an error" : "no error"; }
}  // namespace emu::blas::routines
using namespace emu::blas::routines;
// clang-format on

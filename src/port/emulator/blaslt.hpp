// cuBLASLt and hipBLASLt: products of column-major matrices, in batches, with a bias, ReLU or GELU.
#pragma once

#include "blas.hpp"

// clang-format off
#define EMU_LT(name) EMU_EITHER(cublasLt##name, hipblasLt##name)
#define EMU_LT_(name) EMU_EITHER(CUBLASLT_##name, HIPBLASLT_##name)
enum EMU_LT(Epilogue_t) {
  EMU_LT_(EPILOGUE_DEFAULT) = 1, EMU_LT_(EPILOGUE_RELU) = 2, EMU_LT_(EPILOGUE_BIAS) = 4, EMU_LT_(EPILOGUE_RELU_BIAS) = 6,
  EMU_LT_(EPILOGUE_GELU) = 32, EMU_LT_(EPILOGUE_GELU_BIAS) = 36,
};
enum {
  EMU_LT_(MATMUL_DESC_TRANSA), EMU_LT_(MATMUL_DESC_TRANSB), EMU_LT_(MATMUL_DESC_EPILOGUE), EMU_LT_(MATMUL_DESC_BIAS_POINTER),
  EMU_LT_(MATRIX_LAYOUT_BATCH_COUNT), EMU_LT_(MATRIX_LAYOUT_STRIDED_BATCH_OFFSET), EMU_LT_(MATMUL_PREF_MAX_WORKSPACE_BYTES),
};
typedef struct EmuLt *EMU_LT(Handle_t);
typedef struct EmuPreference *EMU_LT(MatmulPreference_t);
struct EMU_LT(MatmulAlgo_t) {};
struct EMU_LT(MatmulHeuristicResult_t) { EMU_LT(MatmulAlgo_t) algo; size_t workspaceSize; emu::blas::Status state; float wavesCount; };

namespace emu::blas {
struct Product { Type scale; Operation a = EMU_BLAS_(OP_N), b = EMU_BLAS_(OP_N); int epilogue = 1; const void *bias; };
struct Layout {
  Type type;
  int rows, columns, leading, batches = 1;
  int64_t stride;
  Matrix of(const void *at, int batch, bool turned = false) const { return {past(at, type, batch * stride), type, leading, turned}; }
};
template <class T> Status set(T &field, const void *value, size_t size) { return size == sizeof field ? memcpy(&field, value, size), ok : invalid; }

inline void finish(const Product &product, Matrix d, int rows, int columns) {
  for (int j = 0; j < columns; j++) for (int i = 0; i < rows; i++) {
    double x = d(i, j) + (product.epilogue & EMU_LT_(EPILOGUE_BIAS) ? get(product.bias, d.type, i) : 0);
    if (product.epilogue & EMU_LT_(EPILOGUE_RELU)) x = fmax(x, 0);
    if (product.epilogue & EMU_LT_(EPILOGUE_GELU)) x *= (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))) / 2;
    put((void *)d.at, d.type, i + (ptrdiff_t)j * d.leading, x);
  }
}
}  // namespace emu::blas
typedef emu::blas::Product *EMU_LT(MatmulDesc_t);
typedef emu::blas::Layout *EMU_LT(MatrixLayout_t);

namespace emu::blas::routines {
EMU_ROUTINE(LtCreate)(EmuLt **handle) { return *handle = (EmuLt *)malloc(1), blas::ok; }
EMU_ROUTINE(LtDestroy)(EmuLt *handle) { return free(handle), blas::ok; }
EMU_ROUTINE(LtMatmulPreferenceCreate)(EmuPreference **made) { return *made = (EmuPreference *)malloc(1), blas::ok; }
EMU_ROUTINE(LtMatmulPreferenceSetAttribute)(EmuPreference *, int, const void *, size_t) { return blas::ok; }
EMU_ROUTINE(LtMatmulPreferenceDestroy)(EmuPreference *preference) { return free(preference), blas::ok; }
EMU_ROUTINE(LtMatmulDescCreate)(Product **made, Compute, Type scale) { return *made = new Product{scale}, blas::ok; }
EMU_ROUTINE(LtMatmulDescDestroy)(Product *product) { return delete product, blas::ok; }
EMU_ROUTINE(LtMatmulDescSetAttribute)(Product *product, int which, const void *value, size_t size) {
  return which == EMU_LT_(MATMUL_DESC_TRANSA) ? set(product->a, value, size) : which == EMU_LT_(MATMUL_DESC_TRANSB) ? set(product->b, value, size)
         : which == EMU_LT_(MATMUL_DESC_EPILOGUE) ? set(product->epilogue, value, size) : set(product->bias, value, size);
}
EMU_ROUTINE(LtMatrixLayoutCreate)(Layout **made, Type type, int rows, int columns, int leading) { return *made = new Layout{type, rows, columns, leading}, blas::ok; }
EMU_ROUTINE(LtMatrixLayoutDestroy)(Layout *layout) { return delete layout, blas::ok; }
EMU_ROUTINE(LtMatrixLayoutSetAttribute)(Layout *layout, int which, const void *value, size_t size) {
  return which == EMU_LT_(MATRIX_LAYOUT_BATCH_COUNT) ? set(layout->batches, value, size) : set(layout->stride, value, size);
}
EMU_ROUTINE(LtMatmulAlgoGetHeuristic)(EmuLt *, Product *, Layout *, Layout *, Layout *, Layout *, EmuPreference *, int,
                                      EMU_LT(MatmulHeuristicResult_t) *results, int *count) { return *results = {}, *count = 1, blas::ok; }
EMU_ROUTINE(LtMatmul)(EmuLt *, Product *how, const void *alpha, const void *a, Layout *la, const void *b, Layout *lb, const void *beta,
                      const void *c, Layout *lc, void *d, Layout *ld, const EMU_LT(MatmulAlgo_t) *, void *, size_t, Stream) {
  int m = ld->rows, n = ld->columns, k = turns(how->a) ? la->rows : la->columns;
  for (int batch = 0; batch < ld->batches; batch++) {
    Matrix out = ld->of(d, batch);
    for (int j = 0; get(beta, how->scale) && j < n; j++)
      for (int i = 0; i < m; i++) put((void *)out.at, out.type, i + (ptrdiff_t)j * out.leading, lc->of(c, batch)(i, j));
    if (gemm(m, n, k, get(alpha, how->scale), la->of(a, batch, turns(how->a)), lb->of(b, batch, turns(how->b)), get(beta, how->scale), out)) return invalid;
    finish(*how, out, m, n);
  }
  return blas::ok;
}
}  // namespace emu::blas::routines
// clang-format on

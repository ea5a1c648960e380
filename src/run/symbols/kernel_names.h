// Kernels as people know them.
#pragma once

// A short name. A kernel that only wraps a functor or a configuration is named after that, as
// `elementwise_kernel<CUDAFunctor_add>`. The caller frees it.
char *kernel_readable_name(const char *mangled);

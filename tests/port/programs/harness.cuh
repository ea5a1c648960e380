// What the programs here share: fixed input, and a checksum of the output.
#pragma once

#include <cuda_runtime.h>

#include <cstdio>

const int N = 1024;

template <class Launch>
int run(Launch launch) {
  int host[N], *in, *out;
  for (int i = 0; i < N; i++) host[i] = i * 7919 % 1009;
  cudaMalloc(&in, sizeof host);
  cudaMalloc(&out, sizeof host);
  cudaMemcpy(in, host, sizeof host, cudaMemcpyHostToDevice);
  cudaMemset(out, 0, sizeof host);
  launch(in, out);
  if (cudaGetLastError() != cudaSuccess) return 1;
  if (cudaMemcpy(host, out, sizeof host, cudaMemcpyDeviceToHost) != cudaSuccess) return 1;
  unsigned checksum = 0;
  for (int value : host) checksum = checksum * 33 + value;
  printf("%u\n", checksum);
  return 0;
}

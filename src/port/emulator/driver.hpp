// Buffers for a generated main(). DRIVER_API gives CUDA's or HIP's names.
#include <stdio.h>
#include <stdlib.h>

#include <type_traits>

namespace gpuguard_driver {
template <class T>
struct Buffer {
  size_t count;
  T *host, *device;

  explicit Buffer(size_t count) : count(count), host((T *)calloc(count, sizeof(T))) {
    if (!host || DRIVER_API(Malloc)((void **)&device, count * sizeof(T))) abort();
    upload();
  }

  void upload() {
    if (DRIVER_API(Memcpy)(device, host, count * sizeof(T), DRIVER_API(MemcpyHostToDevice)))
      abort();
  }

  // The same values in [low, high) on every machine.
  void fill(unsigned long long state, double low, double high) {
    for (size_t i = 0; i < count; i++) {
      state = state * 6364136223846793005ull + 1442695040888963407ull;
      host[i] = (T)(low + (high - low) * (double)(state >> 40) / (1 << 24));
    }
    upload();
  }

  void print(int argument) {
    if (DRIVER_API(Memcpy)(host, device, count * sizeof(T), DRIVER_API(MemcpyDeviceToHost)))
      abort();
    unsigned long long checksum = 0;
    for (size_t i = 0; i < count; i++) {
      if (std::is_integral<T>::value) {
        checksum = checksum * 1000003 + (unsigned long long)host[i];
      } else {
        printf("argument %d [%zu] %.8e\n", argument, i, (double)host[i]);
      }
    }
    if (std::is_integral<T>::value) printf("argument %d checksum %llu\n", argument, checksum);
  }
};
}  // namespace gpuguard_driver

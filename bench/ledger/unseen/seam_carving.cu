// Narrows a picture by seams, each traced back through a device_vector; fixed, by a kernel.
#include <thrust/device_vector.h>
#include <thrust/extrema.h>
#include <thrust/host_vector.h>

#include "turns.cuh"

constexpr int WIDTH = 1920, HEIGHT = 1080;

__global__ void find_energy(const float *picture, int width, float *energy) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y, at = y * WIDTH + x;
  if (x >= width) return;
  energy[at] = fabsf(picture[at + (x + 1 < width)] - picture[at - (x > 0)]) +
               fabsf(picture[y + 1 < HEIGHT ? at + WIDTH : at] - picture[y ? at - WIDTH : at]);
}

// One block, since each row needs all of the row above.
__global__ void accumulate(float *cost, int width, int *above) {
  for (int y = 1; y < HEIGHT; y++) {
    const float *row = cost + (y - 1) * WIDTH;
    for (int x = threadIdx.x; x < width; x += blockDim.x) {
      int best = x > 0 && row[x - 1] < row[x] ? x - 1 : x;
      if (x + 1 < width && row[x + 1] < row[best]) best = x + 1;
      cost[y * WIDTH + x] += row[best];
      above[y * WIDTH + x] = best;
    }
    __syncthreads();
  }
}

__global__ void trace(const int *above, int x, int *seam) {
  for (int y = HEIGHT - 1; y >= 0; y--) {
    seam[y] = x;
    x = above[y * WIDTH + x];
  }
}

__global__ void cut(const float *picture, const int *seam, int width, float *narrower) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y, at = y * WIDTH + x;
  if (x < width - 1) narrower[at] = picture[at + (x >= seam[y])];
}

template <typename T>
static T *raw(thrust::device_vector<T> &vector) {
  return thrust::raw_pointer_cast(vector.data());
}

int main(int argc, char **) {
  thrust::host_vector<float> photo(WIDTH * HEIGHT);
  for (float &pixel : photo) pixel = rand() % 256;
  thrust::device_vector<float> picture = photo, narrower(photo.size()), cost(photo.size());
  thrust::device_vector<int> above(photo.size()), seam(HEIGHT);
  thrust::host_vector<int> path(HEIGHT);
  dim3 grid((WIDTH + 255) / 256, HEIGHT);
  Turn turn(150);
  for (int width = WIDTH; width > WIDTH - turn.steps; width--) {
    find_energy<<<grid, 256>>>(raw(picture), width, raw(cost));
    accumulate<<<1, 1024>>>(raw(cost), width, raw(above));
    auto bottom = cost.begin() + (HEIGHT - 1) * WIDTH;
    int x = thrust::min_element(bottom, bottom + width) - bottom;
    if (argc > 1) {
      trace<<<1, 1>>>(raw(above), x, raw(seam));
    } else {
      for (int y = HEIGHT - 1; y >= 0; y--) {
        path[y] = x;
        x = above[y * WIDTH + x];  // expect: readback
      }
      seam = path;
    }
    cut<<<grid, 256>>>(raw(picture), raw(seam), width, raw(narrower));
    picture.swap(narrower);
    turn.tick();
  }
}

// Mini-batch k-means on CSV that one task parses ahead; fixed, eight do.
#include <cfloat>
#include <deque>
#include <future>
#include <string>
#include <vector>

#include "turns.cuh"

constexpr int TRIPS = 20480, COLUMNS = 8, CLUSTERS = 4096;

__global__ void assign(const float *trips, const float *centres, float *sums, float *counts,
                       float *inertia) {
  const float *trip = trips + (blockIdx.x * blockDim.x + threadIdx.x) * COLUMNS;
  float least = FLT_MAX;
  int nearest = 0;
  for (int k = 0; k < CLUSTERS; k++) {
    float distance = 0;
    for (int c = 0; c < COLUMNS; c++) {
      float gap = trip[c] - centres[k * COLUMNS + c];
      distance += gap * gap;
    }
    if (distance < least) least = distance, nearest = k;
  }
  for (int c = 0; c < COLUMNS; c++) atomicAdd(&sums[nearest * COLUMNS + c], trip[c]);
  atomicAdd(&counts[nearest], 1.0f);
  atomicAdd(inertia, least);
}

__global__ void recentre(const float *sums, const float *counts, float *centres) {
  int at = blockIdx.x * blockDim.x + threadIdx.x;
  if (counts[at / COLUMNS] > 0) centres[at] = sums[at] / counts[at / COLUMNS];
}

static std::vector<float> parse(const std::string *text) {
  std::vector<float> values(TRIPS * COLUMNS);
  const char *next = text->c_str();
  for (float &value : values) {
    char *end;
    value = strtof(next, &end);
    next = end + 1;
  }
  return values;
}

static float *zeros(size_t count) {
  float *array;
  cudaMalloc(&array, count * sizeof *array);
  cudaMemset(array, 0, count * sizeof *array);
  return array;
}

int main(int argc, char **) {
  std::string text;
  for (int i = 1; i <= TRIPS * COLUMNS; i++)
    text += std::to_string(rand() / float(RAND_MAX)) + (i % COLUMNS ? ',' : '\n');
  float *trips = zeros(TRIPS * COLUMNS), *centres = zeros(CLUSTERS * COLUMNS);
  float *sums = zeros(CLUSTERS * COLUMNS), *counts = zeros(CLUSTERS), *inertia = zeros(1);
  size_t row = COLUMNS * sizeof(float), ahead = argc > 1 ? 8 : 1;
  cudaMemcpy(centres, parse(&text).data(), CLUSTERS * row, cudaMemcpyHostToDevice);
  std::deque<std::future<std::vector<float>>> parsing;
  while (parsing.size() < ahead) parsing.push_back(std::async(std::launch::async, parse, &text));
  Turn turn(160);
  for (int step = 0; step < turn.steps; step++) {
    std::vector<float> chunk = parsing.front().get();  // expect: input-wait
    parsing.pop_front();
    parsing.push_back(std::async(std::launch::async, parse, &text));
    cudaMemcpy(trips, chunk.data(), TRIPS * row, cudaMemcpyHostToDevice);
    cudaMemset(inertia, 0, sizeof *inertia);
    assign<<<TRIPS / 128, 128>>>(trips, centres, sums, counts, inertia);
    recentre<<<CLUSTERS * COLUMNS / 256, 256>>>(sums, counts, centres);
    float total;
    cudaMemcpy(&total, inertia, sizeof total, cudaMemcpyDeviceToHost);
    if (step % 50 == 0) printf("chunk %d: inertia %.4f\n", step, total / TRIPS);
    turn.tick();
  }
}

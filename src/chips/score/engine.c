#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "chips/backends/backend.h"
#include "chips/data/data.h"

// In the order that "auto" tries them.
static const Backend *const BACKENDS[] = {&CUDA_BACKEND, &WEBGPU_BACKEND, &CPU_BACKEND};

bool engine_is_automatic(const gg_chips_engine_options *options) {
  return !options->backend || strcmp(options->backend, "auto") == 0;
}

static gg_chips_engine *open_backend(const Backend *backend, const gg_chips_engine_options *options,
                                     gg_chips_error *error) {
  gg_chips_engine *engine = chips_alloc(1, sizeof *engine, error);
  if (!engine) return NULL;
  engine->backend = backend;
  if (backend->open(engine, options, error)) return engine;
  gg_chips_engine_free(engine);
  return NULL;
}

gg_chips_engine *gg_chips_engine_new(const gg_chips_engine_options *options,
                                     gg_chips_error *error) {
  gg_chips_engine_options chosen = options ? *options : (gg_chips_engine_options){0};
  bool automatic = engine_is_automatic(&chosen);
  for (size_t i = 0; i < COUNT_OF(BACKENDS); i++) {
    if (!automatic && strcmp(chosen.backend, BACKENDS[i]->name) != 0) continue;
    gg_chips_engine *engine = open_backend(BACKENDS[i], &chosen, error);
    if (!automatic || (engine && !engine->emulated)) return engine;
    gg_chips_engine_free(engine);
  }
  if (!automatic) {
    chips_set_error(error, "unknown back end '%s'; use auto, cpu, cuda or webgpu", chosen.backend);
  }
  return NULL;
}

void gg_chips_engine_free(gg_chips_engine *engine) {
  if (engine && engine->state) engine->backend->close(engine);
  free(engine);
}

const char *gg_chips_engine_backend(const gg_chips_engine *engine) {
  return engine->backend->name;
}

const char *gg_chips_engine_adapter(const gg_chips_engine *engine) {
  return engine->adapter;
}

const char *gg_chips_engine_shader_hash(const gg_chips_engine *engine) {
  return engine->shader_hash;
}

void engine_hash_kernels(gg_chips_engine *engine, const KernelSource *kernels, size_t count) {
  XXH3_state_t state;
  XXH3_128bits_reset(&state);
  for (size_t i = 0; i < count; i++) XXH3_128bits_update(&state, kernels[i].bytes, kernels[i].size);
  XXH128_hash_t hash = XXH3_128bits_digest(&state);
  snprintf(engine->shader_hash, sizeof engine->shader_hash, "%016llx%016llx",
           (unsigned long long)hash.high64, (unsigned long long)hash.low64);
}

gg_chips_batch *gg_chips_batch_new(gg_chips_engine *engine, const gg_chip *const *chips,
                                   size_t count, gg_chips_error *error) {
  gg_chips_batch *batch = chips_alloc(1, sizeof *batch, error);
  if (!batch) return NULL;
  batch->engine = engine;
  const Backend *backend = engine->backend;
  Program program;
  bool ok =
      program_compile(&program, chips, count, error) &&
      backend->upload(engine, program.ops, program.op_count * sizeof(Op), &batch->ops, error) &&
      backend->upload(engine, program.starts, (count + 1) * sizeof(uint32_t), &batch->starts,
                      error);
  batch->shape = program.shape;
  program_clear(&program);
  if (ok) return batch;
  gg_chips_batch_free(batch);
  return NULL;
}

void gg_chips_batch_free(gg_chips_batch *batch) {
  if (!batch) return;
  batch->engine->backend->release(batch->engine, batch->ops);
  batch->engine->backend->release(batch->engine, batch->starts);
  free(batch);
}

gg_chips_resident *gg_chips_resident_new(gg_chips_engine *engine, const gg_chips_data *data,
                                         gg_chips_error *error) {
  if (!data->labelled) {
    chips_set_error(error, "the data has no labels to score against");
    return NULL;
  }
  gg_chips_resident *resident = chips_alloc(1, sizeof *resident, error);
  if (!resident) return NULL;
  *resident = (gg_chips_resident){engine, data_inputs(data), data->classes, data->stride, {0}};
  if (engine->backend->upload(engine, data->bits, data_bytes(data), &resident->bits, error)) {
    return resident;
  }
  gg_chips_resident_free(resident);
  return NULL;
}

void gg_chips_resident_free(gg_chips_resident *resident) {
  if (resident) resident->engine->backend->release(resident->engine, resident->bits);
  free(resident);
}

bool gg_chips_score(gg_chips_batch *batch, const gg_chips_resident *data, uint32_t *correct,
                    gg_chips_error *error) {
  if (batch->engine != data->engine) return FAIL(error, "the batch and data are on two engines");
  if (batch->shape.classes != data->classes) {
    return FAIL(error, "the chips have %u classes, but the data has %u", batch->shape.classes,
                data->classes);
  }
  if (batch->shape.features != data->features) {
    uint32_t digits = label_rows(data->classes);
    return FAIL(error, "the chips have %u features, but the data has %u",
                batch->shape.features - digits, data->features - digits);
  }
  return batch->engine->backend->score(batch, data, correct, error);
}

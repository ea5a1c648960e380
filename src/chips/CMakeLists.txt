# gg_chips holds the objects. The command links them in, so that it runs on its own, and
# libgpuguard_chips offers them to everyone else.
file(GLOB sources CONFIGURE_DEPENDS *.c model/*.c export/*.c data/*.c score/*.c search/*.c
     rules/*.c fit/*.c)
add_library(gg_chips OBJECT ${sources}
            backends/cpu.c backends/cpu_portable.c backends/cpu_rules.c
            backends/cuda.c backends/cuda_search.c backends/cuda_rules.c)
target_link_libraries(gg_chips PUBLIC gg_base gg_gpu deps::csv deps::utf8proc deps::xxhash m)
target_compile_options(gg_chips PRIVATE -fno-math-errno -fno-semantic-interposition)
set_source_files_properties(rules/rules.c backends/cpu_rules.c data/encode.c
                            PROPERTIES COMPILE_OPTIONS -O3)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_sources(gg_chips PRIVATE backends/cpu_avx2.c backends/cpu_avx512.c)
  set_source_files_properties(backends/cpu_avx2.c PROPERTIES COMPILE_OPTIONS -mavx2)
  set_source_files_properties(backends/cpu_avx512.c PROPERTIES
                              COMPILE_OPTIONS "-mavx512f;-mavx512vpopcntdq")
endif()

foreach(part score search)
  gg_embed(gg_chips chips_cpu_${part} backends/cpu_${part}.inc)  # only to be hashed
  gg_embed(gg_chips chips_webgpu_${part} backends/webgpu_${part}.wgsl)
  gg_embed_kernels(gg_chips chips_cuda_${part} backends/cuda_${part}.cu)
endforeach()
gg_embed(gg_chips chips_cpu_rules backends/cpu_rules.c)
gg_embed_kernels(gg_chips chips_cuda_rules backends/cuda_rules.cu)

# Only wgpu-native's headers are built against. Its library goes beside ours, to be loaded on demand.
find_path(GG_WGPU_INCLUDE wgpu.h HINTS ${GG_DEPS_DIR}/wgpu/include)
find_library(GG_WGPU_LIBRARY wgpu_native HINTS ${GG_DEPS_DIR}/wgpu/lib)
if(GG_WGPU_INCLUDE AND GG_WGPU_LIBRARY)
  target_sources(gg_chips PRIVATE backends/webgpu.c backends/webgpu_device.c)
  target_include_directories(gg_chips SYSTEM PRIVATE ${GG_WGPU_INCLUDE})
  file(COPY ${GG_WGPU_LIBRARY} DESTINATION ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/gpuguard)
  install(FILES ${GG_WGPU_LIBRARY} DESTINATION lib/gpuguard)
else()
  target_sources(gg_chips PRIVATE backends/webgpu_absent.c)
  message(STATUS "Left out: the WebGPU back end of chips (no wgpu-native; `make setup` installs it)")
endif()

add_library(gpuguard_chips SHARED)
target_link_libraries(gpuguard_chips PRIVATE gg_chips)
target_link_options(gpuguard_chips PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(gpuguard_chips PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)

install(TARGETS gpuguard_chips LIBRARY DESTINATION lib)
install(FILES ${PROJECT_SOURCE_DIR}/include/gpuguard/chips.h DESTINATION include/gpuguard)

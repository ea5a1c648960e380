# Both back ends must round alike, so neither compiler may fuse a multiply with an add.
add_compile_options(-O3 -ffp-contract=off -fno-trapping-math)

add_library(gg_replay_loops_portable OBJECT cpu_loops.c)
target_compile_definitions(gg_replay_loops_portable PRIVATE LOOPS=portable_loops)
add_library(gg_replay_loops STATIC $<TARGET_OBJECTS:gg_replay_loops_portable>)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_sources(gg_replay_loops PRIVATE cpu_loops.c)
  target_compile_definitions(gg_replay_loops PRIVATE LOOPS=avx2_loops)
  target_compile_options(gg_replay_loops PRIVATE -mavx2)
endif()

add_library(gpuguard_replay SHARED
            calls.c checkpoint.c config.c cpu.c cpu_tracks.c cuda.c dlpack.c layout.c replay.c
            restore.c status.c)
gg_embed_kernels(gpuguard_replay replay_kernels kernels.cu --fmad=false)
target_link_libraries(gpuguard_replay PRIVATE gg_replay_loops gg_base gg_gpu deps::xxhash m)
set_target_properties(gpuguard_replay PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)

install(TARGETS gpuguard_replay LIBRARY DESTINATION lib)
install(FILES ${PROJECT_SOURCE_DIR}/include/gpuguard/replay.h DESTINATION include/gpuguard)

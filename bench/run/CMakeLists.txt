if(NOT GG_NVCC)
  return()
endif()
set(sources ${CMAKE_CURRENT_SOURCE_DIR})
add_custom_command(OUTPUT launches DEPENDS launches.cu
                   COMMAND ${GG_NVCC} -O2 -g ${sources}/launches.cu -o launches)
add_custom_command(OUTPUT libcupti_count.so DEPENDS cupti_count.cu
                   COMMAND ${GG_NVCC} -shared -Xcompiler -fPIC -x c++ -cudart none ${sources}/cupti_count.cu
                           -lcupti -o libcupti_count.so)
add_custom_target(run_benchmarks DEPENDS launches libcupti_count.so)

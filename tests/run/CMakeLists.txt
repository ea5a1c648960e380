set(here ${PROJECT_BINARY_DIR}/tests/run)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${here})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${here})
# The clients find a driver as real programs do, so that they also run on the real one.
set(CMAKE_SKIP_BUILD_RPATH ON)
add_compile_options(-g)

file(GLOB sources CONFIGURE_DEPENDS driver/*.c)
add_library(test_driver SHARED ${sources})
target_compile_options(test_driver PRIVATE -Wno-unused-parameter -fno-sanitize=all)
target_link_options(test_driver PRIVATE LINKER:-Bsymbolic -fno-sanitize=all)
set_target_properties(test_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${here}/driver)

file(GLOB sources CONFIGURE_DEPENDS clients/*.c clients/*.cpp)
add_executable(run_client ${sources})
target_link_libraries(run_client PRIVATE test_driver Threads::Threads ${CMAKE_DL_LIBS})

# gg_cuda_program(NAME SOURCE nvcc-option...)
function(gg_cuda_program name source)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/${source})
  add_custom_command(OUTPUT ${here}/${name} DEPENDS ${source}
                     COMMAND ${GG_NVCC} -O2 -g ${ARGN} ${source} -o ${here}/${name})
  add_custom_target(run_${name} DEPENDS ${here}/${name})
  add_dependencies(run_gpu_programs run_${name})
endfunction()

add_custom_target(run_gpu_programs)
if(GG_NVCC)
  gg_cuda_program(cheap_wait gpu/cheap_wait.cu)
  gg_cuda_program(runtime_calls_static gpu/runtime_calls.cu)
  gg_cuda_program(runtime_calls_shared gpu/runtime_calls.cu -cudart shared)
  gg_cuda_program(runtime_calls_per_thread gpu/runtime_calls.cu --default-stream per-thread)
endif()

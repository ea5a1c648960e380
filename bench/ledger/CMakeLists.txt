if(NOT GG_NVCC)
  return()
endif()
set(here ${CMAKE_CURRENT_SOURCE_DIR})
add_custom_command(OUTPUT libcupti_busy.so DEPENDS cupti_busy.cu
                   COMMAND ${GG_NVCC} -shared -Xcompiler -fPIC -x c++ -cudart none ${here}/cupti_busy.cu
                           -lcupti -o libcupti_busy.so)
file(GLOB sources CONFIGURE_DEPENDS */*.cu)
set(programs)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  add_custom_command(OUTPUT ${name} DEPENDS ${source} turns.cuh
                     COMMAND ${GG_NVCC} -O2 -g -arch=sm_90 -I${here} ${source} -ldl -o ${name})
  list(APPEND programs ${name})
endforeach()
add_custom_target(ledger_benchmarks DEPENDS libcupti_busy.so ${programs})

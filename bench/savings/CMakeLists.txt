# Built on request: `ninja -C build savings_benchmarks`.
add_custom_target(savings_benchmarks)
if(GG_NVCC)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/loops.cu)
  add_custom_command(OUTPUT loops DEPENDS ${source}
    COMMAND ${GG_NVCC} -O2 -g -Xcompiler -fno-optimize-sibling-calls ${source} -o loops)
  add_custom_target(savings_loops DEPENDS loops)
  add_dependencies(savings_benchmarks savings_loops)
endif()

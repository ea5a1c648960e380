gg_unit_test(insight_order SOURCES test_order.c LINK gg_run)
gg_unit_test(insight_timeline SOURCES test_timeline.c LINK gg_run)
gg_unit_test(insight_kernels SOURCES test_kernels.c LINK gg_run)

# kernel_image(FILE nvcc-option...) builds kernels.cu for insight_kernels to read.
function(kernel_image name)
  set(image ${CMAKE_CURRENT_BINARY_DIR}/${name})
  add_custom_command(OUTPUT ${image} DEPENDS kernels.cu
                     COMMAND ${GG_NVCC} ${ARGN} ${CMAKE_CURRENT_SOURCE_DIR}/kernels.cu -o ${image})
  target_sources(insight_kernels PRIVATE ${image})
  set(images "${images}\"${image}\"," PARENT_SCOPE)
endfunction()

if(GG_NVCC)
  kernel_image(turing.cubin -cubin -arch=sm_75)
  kernel_image(ampere.fatbin -fatbin -arch=sm_80 -Xfatbin -compress-all)
  kernel_image(ada.fatbin -fatbin -arch=sm_89 -Xfatbin -compress-all,-compress-mode=speed)
  kernel_image(hopper.fatbin -fatbin -arch=sm_90)
endif()
target_compile_definitions(insight_kernels PRIVATE "KERNEL_IMAGES=${images}")

if(GG_NVCC)
  # A tail call would leave no frame for the marked line.
  foreach(name pairs priority_race)
    set(source ${CMAKE_CURRENT_SOURCE_DIR}/races/${name}.cu)
    add_custom_command(OUTPUT ${name} DEPENDS ${source}
      COMMAND ${GG_NVCC} -O2 -g -Xcompiler -fno-optimize-sibling-calls ${source} -o ${name})
  endforeach()
  add_custom_target(insight_gpu_programs DEPENDS pairs priority_race)
  add_test(NAME insight_gpu_programs
           COMMAND ${CMAKE_COMMAND} --build ${PROJECT_BINARY_DIR} -t insight_gpu_programs)
  set_tests_properties(insight_gpu_programs PROPERTIES LABELS gpu FIXTURES_SETUP insight_gpu_programs)
  # The interpreter on the PATH is the one with PyTorch, CuPy and JAX.
  add_test(NAME insight_gpu_races
           COMMAND python3 ${PROJECT_SOURCE_DIR}/bench/insight/races.py $<TARGET_FILE:gpuguard>
                   ${CMAKE_CURRENT_SOURCE_DIR}/races ${CMAKE_CURRENT_BINARY_DIR} ${CMAKE_CURRENT_BINARY_DIR})
  set_tests_properties(insight_gpu_races PROPERTIES LABELS gpu FIXTURES_REQUIRED insight_gpu_programs)
endif()

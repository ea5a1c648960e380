gg_unit_test(races_order SOURCES order_test.c LINK gg_run)
gg_unit_test(races_access SOURCES access_test.c LINK gg_run)
gg_unit_test(races_kernels SOURCES kernels_test.c LINK gg_run)

# kernel_image(FILE nvcc-option...) builds kernels.cu for races_kernels to read.
function(kernel_image name)
  set(image ${CMAKE_CURRENT_BINARY_DIR}/${name})
  add_custom_command(OUTPUT ${image} DEPENDS kernels.cu
                     COMMAND ${GG_NVCC} ${ARGN} ${CMAKE_CURRENT_SOURCE_DIR}/kernels.cu -o ${image})
  target_sources(races_kernels PRIVATE ${image})
  set(images "${images}\"${image}\"," PARENT_SCOPE)
endfunction()

if(GG_NVCC)
  kernel_image(turing.cubin -cubin -arch=sm_75)
  kernel_image(ampere.fatbin -fatbin -arch=sm_80 -Xfatbin -compress-all)
  kernel_image(ada.fatbin -fatbin -arch=sm_89 -Xfatbin -compress-all,-compress-mode=speed)
  kernel_image(hopper.fatbin -fatbin -arch=sm_90)
endif()
target_compile_definitions(races_kernels PRIVATE "KERNEL_IMAGES=${images}")

if(GG_NVCC)
  set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated.cpp)
  add_custom_command(OUTPUT ${generated} DEPENDS generate_kernels.py
                     COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/generate_kernels.py ${generated})
  set_source_files_properties(${generated} PROPERTIES COMPILE_OPTIONS "-w;-fno-sanitize=all")
  gg_unit_test(races_reach SOURCES reach_test.c ${generated} LINK gg_run)
  set(images "")
  foreach(arch 75 80 89 90)
    set(image ${CMAKE_CURRENT_BINARY_DIR}/generated_${arch}.cubin)
    add_custom_command(OUTPUT ${image} DEPENDS ${generated}
                       COMMAND ${GG_NVCC} -w -x cu -cubin -arch=sm_${arch} ${generated} -o ${image})
    target_sources(races_reach PRIVATE ${image})
    string(APPEND images "\"${image}\",")
  endforeach()
  target_compile_definitions(races_reach PRIVATE "KERNEL_IMAGES=${images}")

  # A tail call would leave no frame for the marked line.
  set(programs pairs priority_race orderings flags graphs late_stream newer_calls public public_sampled)
  foreach(name ${programs})
    set(source ${CMAKE_CURRENT_SOURCE_DIR}/programs/${name}.cu)
    add_custom_command(OUTPUT ${name} DEPENDS ${source} programs/suite.cuh
      COMMAND ${GG_NVCC} -O2 -g -Xcompiler -fno-optimize-sibling-calls ${source} -o ${name})
  endforeach()
  add_custom_target(races_gpu_programs DEPENDS ${programs})
  add_test(NAME races_gpu_programs
           COMMAND ${CMAKE_COMMAND} --build ${PROJECT_BINARY_DIR} -t races_gpu_programs)
  set_tests_properties(races_gpu_programs PROPERTIES LABELS gpu FIXTURES_SETUP races_gpu_programs)
  # The interpreter on the PATH is the one with PyTorch, CuPy and JAX.
  add_test(NAME races_gpu
           COMMAND python3 ${PROJECT_SOURCE_DIR}/bench/races/races.py $<TARGET_FILE:gpuguard>
                   ${CMAKE_CURRENT_SOURCE_DIR}/programs ${CMAKE_CURRENT_BINARY_DIR} ${CMAKE_CURRENT_BINARY_DIR})
  set_tests_properties(races_gpu PROPERTIES LABELS gpu FIXTURES_REQUIRED races_gpu_programs TIMEOUT 1800)
endif()

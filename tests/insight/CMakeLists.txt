gg_unit_test(insight_order SOURCES test_order.c LINK gg_run)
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

set(GG_CUDA_ARCHITECTURES "75;80;90;100;120" CACHE STRING
    "GPU architectures to build machine code for. The first also gives PTX, for other cards.")

# Sets `result` to nvcc's flags for those of the architectures that this nvcc knows.
function(gg_architecture_flags result)
  execute_process(COMMAND ${GG_NVCC} --list-gpu-code OUTPUT_VARIABLE known)
  set(flags)
  foreach(number ${GG_CUDA_ARCHITECTURES})
    if(known MATCHES "sm_${number}\n")
      if(NOT flags)
        list(APPEND flags -gencode=arch=compute_${number},code=compute_${number})
      endif()
      list(APPEND flags -gencode=arch=compute_${number},code=sm_${number})
    endif()
  endforeach()
  set(${result} ${flags} PARENT_SCOPE)
endfunction()

# gg_embed_kernels(TARGET SYMBOL FILE.cu [nvcc flag...]) compiles kernels to a fatbin and embeds it
# as gg_embed does, for gpu_load_kernels. Without nvcc the image is empty.
function(gg_embed_kernels target symbol source)
  get_filename_component(source ${source} ABSOLUTE)
  set(image ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.fatbin)
  if(GG_NVCC)
    gg_architecture_flags(architectures)
    add_custom_command(
      OUTPUT ${image}
      COMMAND ${GG_NVCC} --fatbin -std=c++17 -O3 -Werror all-warnings -Xfatbin=-compress-all
              ${architectures} ${ARGN} -I${PROJECT_SOURCE_DIR}/src -I${PROJECT_SOURCE_DIR}/include
              -MD -MF ${image}.d -o ${image} ${source}
      DEPENDS ${source}
      DEPFILE ${image}.d
      VERBATIM)
  else()
    set(image ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.empty)
    file(TOUCH ${image})
  endif()
  gg_embed(${target} ${symbol} ${image})
endfunction()

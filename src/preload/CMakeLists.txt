# pylibcudf looks for these file names among the process's mappings.
foreach(mode cudf testing)
  set(target cudf_identify_stream_usage_mode_${mode})
  add_library(${target} MODULE cudf_streams.c)
  target_link_libraries(${target} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/gpuguard)
  install(TARGETS ${target} DESTINATION lib/gpuguard)
  # A sanitizer's runtime refuses to come second in LD_PRELOAD.
  target_compile_options(${target} PRIVATE -fno-sanitize=all)
  target_link_options(${target} PRIVATE -fno-sanitize=all)
endforeach()
target_compile_definitions(cudf_identify_stream_usage_mode_testing PRIVATE STREAM_MODE_TESTING)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(gpuguard ${sources})
set_target_properties(gpuguard PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(gpuguard PRIVATE
  gg_report
  gg_syntax
  deps::cyaml
)
install(TARGETS gpuguard DESTINATION bin)

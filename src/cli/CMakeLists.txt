file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
if(EXISTS ${PROJECT_SOURCE_DIR}/src/check/CMakeLists.txt)
  add_compile_definitions(GG_HAS_CHECK)
  link_libraries(gg_check)
else()
  list(FILTER sources EXCLUDE REGEX "/(cmd_check|cmd_lsp|checker|server)\\.c$")
endif()
add_executable(gpuguard ${sources})
set_target_properties(gpuguard PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(gpuguard PRIVATE
  gg_chips
  gg_port
  gg_report
  gg_run
  gg_syntax
  deps::cyaml
)
install(TARGETS gpuguard DESTINATION bin)

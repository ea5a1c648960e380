file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(gpuguard ${sources})
set_target_properties(gpuguard PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(gpuguard PRIVATE
  gg_check
  gg_chips
  gg_fix
  gg_lsp
  gg_port
  gg_report
  gg_run
  gg_syntax
  gg_workspace
)
install(TARGETS gpuguard DESTINATION bin)

foreach(part bad_input changes configuration coverage everyday_input explain files fix lsp no_overwrites notebooks output profile ranking)
  gg_pytest(cli_${part} FILES test_${part}.py)
endforeach()
gg_pytest(cli_fix_runs FILES test_fix_runs.py FRAMEWORKS)

add_test(NAME gpu_rewrites COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/gpu_rewrites.py)
set_tests_properties(gpu_rewrites PROPERTIES LABELS gpu SKIP_RETURN_CODE 77)

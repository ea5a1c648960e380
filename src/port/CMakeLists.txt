file(GLOB sources CONFIGURE_DEPENDS *.c scan/*.c verify/*.c)
add_library(gg_port STATIC ${sources})
target_link_libraries(gg_port PUBLIC gg_report gg_syntax PRIVATE deps::iberty deps::xxhash)
target_include_directories(gg_port PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
gg_embed(gg_port hip_names ${PROJECT_SOURCE_DIR}/data/hip-names.tsv)
gg_embed(gg_port support_warp32 compat/gpuguard_warp32.h)
gg_embed(gg_port support_reduce compat/gpuguard_reduce.h)
gg_embed(gg_port port_page_style page.css)

# The emulator travels as source, and is compiled with the user's program.
file(GLOB emulator CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/emulator emulator/*)
set(rows "")
foreach(name ${emulator})
  string(MAKE_C_IDENTIFIER emulator_${name} symbol)
  gg_embed(gg_port ${symbol} emulator/${name})
  string(APPEND rows "EMULATOR_FILE(${symbol}, \"${name}\")\n")
endforeach()
file(CONFIGURE OUTPUT emulator_files.def CONTENT "${rows}")

# Built here only for the compiler's and the linter's warnings.
add_library(gg_emulator OBJECT emulator/scheduler.c emulator/hooks.c emulator/memory.c)
target_compile_options(gg_emulator PRIVATE -fno-sanitize=all -fno-builtin)

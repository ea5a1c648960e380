file(GLOB sources CONFIGURE_DEPENDS *.c sources/*.c scan/*.c translate/*.c translate/builds/*.c verify/*.c present/*.c)
add_library(gg_port STATIC ${sources})
target_link_libraries(gg_port PUBLIC gg_report gg_syntax PRIVATE gg_workspace deps::iberty deps::xxhash)
target_include_directories(gg_port PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
gg_embed(gg_port hip_names ${PROJECT_SOURCE_DIR}/data/hip-names.tsv)
gg_embed(gg_port port_page_style present/page.css)

# Embeds each file of a folder, and lists them in LIST_files.def.
function(embed_folder list folder)
  file(GLOB names CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/${folder} ${folder}/*)
  set(rows "")
  foreach(name ${names})
    string(MAKE_C_IDENTIFIER ${list}_${name} symbol)
    gg_embed(gg_port ${symbol} ${folder}/${name})
    string(APPEND rows "EMBEDDED(${symbol}, \"${name}\")\n")
  endforeach()
  file(CONFIGURE OUTPUT ${list}_files.def CONTENT "${rows}")
endfunction()
embed_folder(compat translate/compat)
# The emulator travels as source, and is compiled with the user's program.
embed_folder(emulator emulator)

# Built here only for the compiler's and the linter's warnings.
file(GLOB emulator_core CONFIGURE_DEPENDS emulator/*.c)
add_library(gg_emulator OBJECT ${emulator_core})
target_compile_options(gg_emulator PRIVATE -fno-sanitize=all -fno-builtin)

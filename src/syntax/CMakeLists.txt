file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(gg_syntax STATIC ${sources})
target_link_libraries(gg_syntax PUBLIC gg_report deps::glib deps::tree_sitter)

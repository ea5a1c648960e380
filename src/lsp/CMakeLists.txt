file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(gg_lsp STATIC ${sources})
target_link_libraries(gg_lsp PUBLIC gg_check gg_fix)

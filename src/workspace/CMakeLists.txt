file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(gg_workspace STATIC ${sources})
target_link_libraries(gg_workspace PUBLIC gg_report gg_syntax PRIVATE deps::cyaml)

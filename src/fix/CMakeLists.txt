file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(gg_fix STATIC ${sources})
target_link_libraries(gg_fix PUBLIC gg_check)

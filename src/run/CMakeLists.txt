file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(gg_run STATIC ${sources})
target_link_libraries(gg_run PUBLIC gg_report PRIVATE deps::dw deps::iberty ${CMAKE_DL_LIBS})
add_dependencies(gg_run gpuguard-probe)

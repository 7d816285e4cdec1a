file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(lanewise_program ${sources})
set_target_properties(lanewise_program PROPERTIES OUTPUT_NAME lanewise)
target_link_libraries(lanewise_program PRIVATE lanewise_follow_static lanewise_io lanewise_harness)

add_executable(lwbzip2 lwbzip2/main.c)
add_dependencies(lanewise_program lwbzip2)

if(SKBUILD)
  install(TARGETS lanewise_program lwbzip2 DESTINATION ${SKBUILD_SCRIPTS_DIR})
else()
  install(TARGETS lanewise_program lwbzip2)
endif()

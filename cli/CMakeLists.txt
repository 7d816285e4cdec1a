file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(lanewise_program ${sources})
set_target_properties(lanewise_program PROPERTIES OUTPUT_NAME lanewise)
target_link_libraries(lanewise_program PRIVATE lanewise_follow_static lanewise_io lanewise_harness)
# Small files are done in about a millisecond, so each library that is loaded counts.
target_link_options(lanewise_program PRIVATE -static-libgcc)

# lwbzip2 is a link to the program, except in a wheel, which cannot hold one.
set(link ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/lwbzip2)
add_custom_command(TARGET lanewise_program POST_BUILD BYPRODUCTS ${link}
                   COMMAND ${CMAKE_COMMAND} -E create_symlink lanewise ${link})
add_executable(lwbzip2_launcher wheel/lwbzip2.c)
add_dependencies(lanewise_program lwbzip2_launcher)

if(SKBUILD)
  install(TARGETS lanewise_program DESTINATION ${SKBUILD_SCRIPTS_DIR})
  install(PROGRAMS $<TARGET_FILE:lwbzip2_launcher> DESTINATION ${SKBUILD_SCRIPTS_DIR}
          RENAME lwbzip2)
else()
  install(TARGETS lanewise_program)
  install(FILES ${link} TYPE BIN)
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(lanewise_program ${sources})
set_target_properties(lanewise_program PROPERTIES OUTPUT_NAME lanewise)
target_link_libraries(lanewise_program PRIVATE lanewise_follow_static lanewise_io lanewise_harness)
# Small files are done in about a millisecond, so each library and constructor counts.
set(script ${CMAKE_CURRENT_SOURCE_DIR}/late_cuda.ld)
target_link_options(lanewise_program PRIVATE -static-libgcc LINKER:-T,${script})
set_target_properties(lanewise_program PROPERTIES LINK_DEPENDS ${script})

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
  set(CMAKE_INSTALL_DATADIR ${SKBUILD_DATA_DIR}/share)
  set(CMAKE_INSTALL_MANDIR ${SKBUILD_DATA_DIR}/share/man)
else()
  install(TARGETS lanewise_program)
  install(FILES ${link} TYPE BIN)
endif()

foreach(name lanewise lwbzip2)
  install(FILES manual/lanewise.bash RENAME ${name}
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endforeach()

# The man pages are made from the program's help, so a cross build needs an emulator for them.
if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  set(pages ${CMAKE_CURRENT_BINARY_DIR}/man1)
  add_custom_command(OUTPUT ${pages}/lanewise.1.gz
                     COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/manual/write-pages ${pages}
                             ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:lanewise_program>
                     DEPENDS lanewise_program manual/write-pages manual/page.awk VERBATIM)
  add_custom_target(man_pages ALL DEPENDS ${pages}/lanewise.1.gz)
  install(DIRECTORY ${pages} DESTINATION ${CMAKE_INSTALL_MANDIR})
endif()

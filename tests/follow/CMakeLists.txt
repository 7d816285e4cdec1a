file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/lanewise/*.h
     ${PROJECT_SOURCE_DIR}/include/lanewise/follow/*.h)
add_test(NAME follow.symbols COMMAND ${PROJECT_SOURCE_DIR}/tests/interface/check_symbols.sh
         $<TARGET_FILE:lanewise_follow> ${headers})

if(NOT LANEWISE_SIMT)
  return()
endif()

# The follower's C interface, with its kernels on the SIMT stand-in.
add_executable(follow_test follow_test.c cufft_stand_in.c ${LANEWISE_FOLLOW_SOURCES})
lanewise_simt_sources(follow_test ${LANEWISE_FOLLOW_KERNELS})
target_compile_definitions(follow_test PRIVATE LWI_WITH_CUDA)
target_compile_options(follow_test PRIVATE -O1 -Wno-unused-parameter)
target_link_libraries(follow_test PRIVATE lanewise_simt lanewise_follow_packages PkgConfig::cmocka)
target_link_options(follow_test PRIVATE
                    LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc)
add_test(NAME follow COMMAND follow_test)

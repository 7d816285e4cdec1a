# Files in and out. Separate from the library, which does no input or output.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(lanewise_io STATIC ${sources})
target_include_directories(lanewise_io PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(lanewise_io PUBLIC lanewise_static Threads::Threads)

# Only liblzf's header is used here. The library is loaded on demand.
find_path(LZF_INCLUDE_DIR lzf.h PATH_SUFFIXES liblzf)
if(LZF_INCLUDE_DIR)
  set_source_files_properties(pcd.c PROPERTIES COMPILE_DEFINITIONS LWI_WITH_LZF
                              INCLUDE_DIRECTORIES ${LZF_INCLUDE_DIR})
else()
  message(STATUS "Compressed PCD files are left out: install liblzf-dev")
endif()

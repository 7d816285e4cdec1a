# Files in and out. Separate from the library, which does no input or output.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(lanewise_io STATIC ${sources})
target_include_directories(lanewise_io PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(lanewise_io PUBLIC lanewise_static Threads::Threads)

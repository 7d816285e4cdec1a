# Each public header compiles alone, as strict C11 and as C++11.
file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/*.h
     ${PROJECT_SOURCE_DIR}/include/lanewise/*.h)
list(FILTER headers EXCLUDE REGEX "_mpi\\.h$") # tests/mpi checks it
set(strict -fsyntax-only -pedantic -Wall -Wextra -Wconversion -Wundef -Werror)
add_test(NAME interface.headers_as_c
         COMMAND ${CMAKE_C_COMPILER} -std=c11 -Wstrict-prototypes ${strict} -x c ${headers})
add_test(NAME interface.headers_as_cxx
         COMMAND ${CMAKE_CXX_COMPILER} -std=c++11 -Wold-style-cast ${strict} -x c++ ${headers})

add_test(NAME interface.symbols COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_symbols.sh
         $<TARGET_FILE:lanewise> ${headers})

add_executable(container_test container.c)
target_include_directories(container_test PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(container_test PRIVATE lanewise_static PkgConfig::cmocka)
add_test(NAME interface.container COMMAND container_test)

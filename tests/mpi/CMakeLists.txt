if(NOT TARGET lanewise_mpi)
  add_test(NAME mpi COMMAND ${CMAKE_COMMAND} -E echo "built without MPI")
  set_tests_properties(mpi PROPERTIES SKIP_REGULAR_EXPRESSION "without MPI")
  return()
endif()

# Ranks that yield their cores to other tests would crawl, so these run alone.
function(add_mpi_tests name program device)
  foreach(ranks ${ARGN})
    add_test(NAME mpi.${name}-${ranks}
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/launch ${ranks} $<TARGET_FILE:${program}> ${device})
    set_tests_properties(mpi.${name}-${ranks} PROPERTIES SKIP_RETURN_CODE 77 RUN_SERIAL ON)
  endforeach()
endfunction()

add_executable(mpi_test main.c cases.c)
target_compile_options(mpi_test PRIVATE -O1)
# Users may name liblanewise too, and must still get the right messages.
target_link_libraries(mpi_test PRIVATE lanewise lanewise_mpi m)
add_mpi_tests(cpu mpi_test cpu 1 2 3 5)
add_mpi_tests(cuda mpi_test cuda 2)

add_executable(mpi_addresses addresses.c)
target_include_directories(mpi_addresses PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(mpi_addresses PRIVATE lanewise_mpi_static)
add_test(NAME mpi.addresses COMMAND mpi_addresses)

set(include ${PROJECT_SOURCE_DIR}/include)
file(GLOB headers CONFIGURE_DEPENDS ${include}/lanewise/*.h ${include}/lanewise/mpi/*.h)
add_test(NAME mpi.symbols COMMAND ${PROJECT_SOURCE_DIR}/tests/interface/check_symbols.sh
         $<TARGET_FILE:lanewise_mpi> ${headers} ${include}/lanewise_mpi.h)
list(TRANSFORM MPI_C_INCLUDE_DIRS PREPEND -isystem OUTPUT_VARIABLE mpi_folders)
add_test(NAME mpi.header_as_cxx
         COMMAND ${CMAKE_CXX_COMPILER} -std=c++11 -fsyntax-only -pedantic -Wall -Wextra -Werror
                 -DOMPI_SKIP_MPICXX ${mpi_folders} -x c++ ${include}/lanewise_mpi.h)

if(LANEWISE_SIMT)
  add_executable(mpi_test_simt main.c cases.c ${LANEWISE_MPI_SOURCES})
  lanewise_simt_sources(mpi_test_simt ${LANEWISE_MPI_KERNELS})
  target_compile_definitions(mpi_test_simt PRIVATE LWI_WITH_CUDA)
  target_compile_options(mpi_test_simt PRIVATE -O1)
  target_link_libraries(mpi_test_simt PRIVATE lanewise_simt MPI::MPI_C)
  add_mpi_tests(simt mpi_test_simt cuda 3)
endif()

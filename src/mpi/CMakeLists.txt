# The algorithms reach MPI through link.h, so they build without it, for Python's extension to hold.
# They need the library's insides, so liblanewise-mpi holds all of lanewise.
lanewise_glob(host_sources *.c mpi)
lanewise_glob(cpu_sources *_cpu.c mpi)
lanewise_glob(kernel_sources *_cuda.cu mpi)
list(FILTER host_sources EXCLUDE REGEX "/(link|create|[a-z]+_cpu)\\.c$")

lanewise_cpu_objects(cpu_objects lanewise_mpi ${cpu_sources})

lanewise_objects(lanewise_mpi_host ${host_sources})
if(LANEWISE_HAS_CUDA)
  target_sources(lanewise_mpi_host PRIVATE ${kernel_sources})
  target_compile_definitions(lanewise_mpi_host PRIVATE LWI_WITH_CUDA)
  target_link_libraries(lanewise_mpi_host PRIVATE CUDA::cudart_static)
endif()
set(objects $<TARGET_OBJECTS:lanewise_mpi_host> ${cpu_objects})
add_library(lanewise_mpi_algorithms STATIC EXCLUDE_FROM_ALL ${objects})
set_target_properties(lanewise_mpi_algorithms PROPERTIES LINKER_LANGUAGE C)

if(NOT LANEWISE_MPI OR NOT MPI_C_FOUND)
  message(STATUS "liblanewise-mpi is left out: it needs LANEWISE_MPI and libopenmpi-dev")
  return()
endif()

lanewise_objects(lanewise_mpi_link link.c)
lanewise_objects(lanewise_mpi_create create.c)
target_link_libraries(lanewise_mpi_link PUBLIC MPI::MPI_C)
target_link_libraries(lanewise_mpi_create PUBLIC MPI::MPI_C)
set(linked $<TARGET_OBJECTS:lanewise_mpi_link> $<TARGET_OBJECTS:lanewise_mpi_create>)

add_library(lanewise_mpi_static STATIC ${objects} ${linked})
target_link_libraries(lanewise_mpi_static PUBLIC lanewise_static MPI::MPI_C)
add_library(lanewise_mpi SHARED ${objects} ${linked} $<TARGET_OBJECTS:lanewise_host>
            ${LANEWISE_CPU_OBJECTS})
target_include_directories(lanewise_mpi PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(lanewise_mpi PUBLIC MPI::MPI_C PRIVATE ${system_libraries})
get_target_property(link_options lanewise LINK_OPTIONS)
set_target_properties(lanewise_mpi PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0
                      LINK_OPTIONS "${link_options}")
set_target_properties(lanewise_mpi lanewise_mpi_static PROPERTIES OUTPUT_NAME lanewise-mpi
                      LINKER_LANGUAGE C LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# For the tests, which build the same sources around the SIMT stand-in.
set(LANEWISE_MPI_SOURCES ${host_sources} ${cpu_objects} ${linked} PARENT_SCOPE)
set(LANEWISE_MPI_KERNELS ${kernel_sources} PARENT_SCOPE)

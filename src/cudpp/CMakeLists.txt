# CUDPP's interface. Both libraries hold what they need of lanewise, so that a CUDPP program's link
# line works as it is.
lanewise_glob(sources *.c cudpp)
lanewise_glob(kernels *_cuda.cu cudpp)
list(FILTER sources EXCLUDE REGEX "/custom_mapper_absent\\.c$")

# For the tests, which build the same sources around the SIMT stand-in.
set(LANEWISE_CUDPP_SOURCES ${sources} PARENT_SCOPE)
set(LANEWISE_CUDPP_KERNELS ${kernels} ${CMAKE_CURRENT_SOURCE_DIR}/custom_mapper.cu PARENT_SCOPE)
if(NOT LANEWISE_HAS_CUDA OR SKBUILD)
  return()
endif()

lanewise_objects(cudpp_layer ${sources} ${kernels})
lanewise_objects(cudpp_custom_mapper custom_mapper.cu)
lanewise_objects(cudpp_no_custom_mapper custom_mapper_absent.c)
target_compile_options(cudpp_custom_mapper PRIVATE -rdc=true)
foreach(objects cudpp_layer cudpp_no_custom_mapper)
  target_link_libraries(${objects} PRIVATE CUDA::cudart_static)
endforeach()

add_library(cudpp SHARED $<TARGET_OBJECTS:cudpp_no_custom_mapper>)
target_link_libraries(cudpp PRIVATE lanewise_static)
get_target_property(link_options lanewise LINK_OPTIONS)
set_target_properties(cudpp PROPERTIES VERSION 2.3 SOVERSION 2 LINK_OPTIONS "${link_options}")

add_library(cudpp_static STATIC $<TARGET_OBJECTS:cudpp_custom_mapper>
            $<TARGET_OBJECTS:lanewise_host> ${LANEWISE_CPU_OBJECTS})

set(links)
foreach(library cudpp cudpp_static)
  target_sources(${library} PRIVATE $<TARGET_OBJECTS:cudpp_layer>)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PRIVATE ${system_libraries})
  set_target_properties(${library} PROPERTIES OUTPUT_NAME cudpp LINKER_LANGUAGE C
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
                        ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endforeach()

# CUDPP kept its hash tables in a library of their own, which link lines name.
foreach(suffix so a)
  list(APPEND links ${PROJECT_BINARY_DIR}/libcudpp_hash.${suffix})
  file(CREATE_LINK libcudpp.${suffix} ${PROJECT_BINARY_DIR}/libcudpp_hash.${suffix} SYMBOLIC)
endforeach()
set(LANEWISE_CUDPP_HASH_LINKS ${links} PARENT_SCOPE)

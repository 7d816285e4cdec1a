# find_package(cudpp), with the names that CUDPP's own package had.
find_package(lanewise QUIET COMPONENTS cudpp PATHS "${CMAKE_CURRENT_LIST_DIR}/../lanewise"
             NO_DEFAULT_PATH REQUIRED)
foreach(_cudpp_name cudpp cudpp_hash)
  if(NOT TARGET ${_cudpp_name})
    add_library(${_cudpp_name} ALIAS lanewise::cudpp)
  endif()
endforeach()
get_target_property(cudpp_INCLUDE_DIRS lanewise::cudpp INTERFACE_INCLUDE_DIRECTORIES)

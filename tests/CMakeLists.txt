# Without extensions CMake names the standard, which clang-tidy needs to be told.
set(CMAKE_CXX_EXTENSIONS OFF)
enable_language(CXX)
find_package(PkgConfig REQUIRED)
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

foreach(folder simt conformance interface device follow cli python)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()

# An example checks its own results, and exits with 77 if it needs a GPU and finds none.
file(GLOB examples CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/*.c
     ${PROJECT_SOURCE_DIR}/examples/*.cu)
if(NOT LANEWISE_HAS_CUDA)
  list(FILTER examples EXCLUDE REGEX "\\.cu$")
endif()
foreach(source ${examples})
  get_filename_component(name ${source} NAME_WE)
  add_executable(example_${name} ${source})
  target_link_libraries(example_${name} PRIVATE lanewise m)
  add_test(NAME example.${name} COMMAND example_${name})
  set_tests_properties(example.${name} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()

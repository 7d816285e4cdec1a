# The public device header. Its tests see only include/, as a user's program does.
function(add_device_test name program source)
  add_executable(${program} ${source})
  target_include_directories(${program} PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(${program} PRIVATE ${ARGN})
  add_test(NAME device.${name} COMMAND ${program})
  set_tests_properties(device.${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

add_device_test(simt teams_simt teams_simt.cpp simt PkgConfig::cmocka)
target_compile_options(teams_simt PRIVATE -O1)
if(LANEWISE_HAS_CUDA)
  add_device_test(cuda teams_gpu teams_gpu.cu PkgConfig::cmocka)
endif()

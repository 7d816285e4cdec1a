# CUDPP's interface: the same tests on the SIMT stand-in, and on a GPU through each library.
add_library(cudpp_tests OBJECT main.c handles.c scans.c sorts.c compress.c numerical.c tables.c)
target_include_directories(cudpp_tests PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_compile_options(cudpp_tests PUBLIC "$<$<COMPILE_LANGUAGE:C>:-O1;-Wno-unused-parameter>")
target_link_libraries(cudpp_tests PUBLIC PkgConfig::cmocka m)

function(add_cudpp_test name)
  add_executable(cudpp_test_${name} memory.c ${ARGN})
  target_link_libraries(cudpp_test_${name} PRIVATE cudpp_tests)
  add_test(NAME cudpp.${name} COMMAND cudpp_test_${name})
  set_tests_properties(cudpp.${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

if(LANEWISE_SIMT)
  add_cudpp_test(simt on_simt.c ${LANEWISE_CUDPP_SOURCES})
  lanewise_simt_sources(cudpp_test_simt ${LANEWISE_CUDPP_KERNELS})
  target_link_libraries(cudpp_test_simt PRIVATE lanewise_simt)
endif()

if(TARGET cudpp)
  # This one is linked by the libraries' names, as CUDPP's programs are.
  add_cudpp_test(shared on_shared.c)
  add_dependencies(cudpp_test_shared cudpp)
  target_link_directories(cudpp_test_shared PRIVATE ${PROJECT_BINARY_DIR})
  target_link_libraries(cudpp_test_shared PRIVATE -lcudpp_hash -lcudpp CUDA::cudart_static)

  add_cudpp_test(static on_static.cu)
  set_target_properties(cudpp_test_static PROPERTIES CUDA_SEPARABLE_COMPILATION ON)
  target_link_libraries(cudpp_test_static PRIVATE cudpp_static CUDA::cudart_static)

  add_test(NAME cudpp.symbols COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/../interface/check_symbols.sh
           $<TARGET_FILE:cudpp> ${PROJECT_SOURCE_DIR}/include/cudpp.h
           ${PROJECT_SOURCE_DIR}/include/cudpp_hash.h)
  set_tests_properties(cudpp.symbols PROPERTIES ENVIRONMENT
                       "DECLARATION=CUDPP_DLL [^(]*\\b\\K(cudpp\\w+(?=\\()|CUDPP_HASH\\w+)")
endif()

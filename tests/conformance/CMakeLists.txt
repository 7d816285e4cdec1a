# The same tests make two programs: conformance, for the library as it ships, and conformance_simt,
# whose GPU is the stand-in.
file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/gpu_[a-z]+\\.c$")
add_library(conformance_tests OBJECT ${sources})
target_include_directories(conformance_tests PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_compile_options(conformance_tests PUBLIC -O2 -Wno-unused-parameter)
# Static, so that the program can be copied to a machine with a GPU and run there.
find_library(libbz2 libbz2.a REQUIRED)
target_link_libraries(conformance_tests PUBLIC PkgConfig::cmocka ${libbz2} Threads::Threads m)

add_executable(conformance)
if(LANEWISE_HAS_CUDA)
  target_sources(conformance PRIVATE gpu_real.c gpu_pinned.c)
  target_link_libraries(conformance PRIVATE CUDA::cudart_static)
else()
  target_sources(conformance PRIVATE gpu_absent.c)
endif()
target_link_libraries(conformance PRIVATE conformance_tests lanewise)
set_target_properties(conformance PROPERTIES BUILD_RPATH "$ORIGIN" BUILD_RPATH_USE_ORIGIN ON)

# add_conformance_test(PROGRAM TARGET [OPTION...])
function(add_conformance_test program target)
  if(TARGET ${program})
    add_test(NAME conformance.${target} COMMAND ${program} --target ${target} ${ARGN})
    set_tests_properties(conformance.${target} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900)
  endif()
endfunction()

if(LANEWISE_SIMT)
  add_executable(conformance_simt gpu_simt.c gpu_pinned.c)
  target_link_libraries(conformance_simt PRIVATE conformance_tests lanewise_simt)
endif()

if(LANEWISE_SANITIZE)
  # The sanitizers take several times as long, so they get every small case on one instruction set
  # and samples of the rest. Small inputs stay on one thread, and so stand for the serial targets.
  add_conformance_test(conformance_simt simt-device --every 3)
  add_conformance_test(conformance_simt simt-host --every 3)
  add_conformance_test(conformance avx2-threads --size small)
  add_conformance_test(conformance avx512-threads --size small --every 3)
  add_conformance_test(conformance baseline-threads --size small --every 3)
else()
  add_conformance_test(conformance_simt simt-device)
  add_conformance_test(conformance_simt simt-host)
  foreach(target baseline-threads avx2-threads avx512-threads baseline-serial avx2-serial
          avx512-serial)
    add_conformance_test(conformance ${target})
  endforeach()
endif()
add_conformance_test(conformance cuda-device)
add_conformance_test(conformance cuda-host)

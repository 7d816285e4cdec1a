# simt: the stand-in for the CUDA runtime and the GPU.
add_library(simt STATIC device.c fibre.c launch.c memory.c warp.c)
target_include_directories(simt PUBLIC include)
target_compile_definitions(simt PUBLIC LWI_SIMT)
target_compile_options(simt PRIVATE -Wno-unused-parameter)
target_link_libraries(simt PUBLIC Threads::Threads m)
# The sanitizers are there for the kernels, and would slow every switch of fibres.
set_source_files_properties(fibre.c launch.c warp.c PROPERTIES COMPILE_OPTIONS
                            "-fno-sanitize=all;-fcf-protection=none")

# Compiles CUDA sources of `target` as C++ for the stand-in.
function(lanewise_simt_sources target)
  set(flags -O1 -include cuda_runtime_api.h -fno-strict-aliasing -fno-exceptions
            -Wno-unknown-pragmas -Wno-maybe-uninitialized)
  target_sources(${target} PRIVATE ${ARGN})
  set_source_files_properties(${ARGN} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS "${flags}")
  target_link_libraries(${target} PUBLIC simt)
endfunction()

# lanewise_simt: the whole library, with the stand-in as its GPU.
add_library(lanewise_simt STATIC ${LANEWISE_HOST_SOURCES} ${LANEWISE_GPU_SOURCES}
            ${LANEWISE_CPU_OBJECTS})
lanewise_simt_sources(lanewise_simt ${LANEWISE_KERNEL_SOURCES})
target_compile_definitions(lanewise_simt PRIVATE LWI_WITH_CUDA)
target_include_directories(lanewise_simt PUBLIC ${PROJECT_SOURCE_DIR}/include
                           ${PROJECT_SOURCE_DIR}/src)

add_executable(simt_self_test self_test.cpp)
target_link_libraries(simt_self_test PRIVATE simt PkgConfig::cmocka)
add_test(NAME simt_self_test COMMAND simt_self_test)

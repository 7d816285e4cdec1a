# The score follower. It needs the library's insides, so its shared library holds all of lanewise.
lanewise_glob(host_sources *.c follow)
lanewise_glob(cpu_sources *_cpu.c follow)
lanewise_glob(kernel_sources *_cuda.cu follow)
set(cufft_source ${CMAKE_CURRENT_SOURCE_DIR}/cufft.c)
list(REMOVE_ITEM host_sources ${cpu_sources} ${cufft_source})

# Only these packages' headers are used here. Their libraries are loaded on demand.
add_library(lanewise_follow_packages INTERFACE)
target_link_libraries(lanewise_follow_packages INTERFACE ${CMAKE_DL_LIBS} m)
function(lanewise_follow_package name header package)
  find_path(${name}_INCLUDE_DIR ${header} HINTS ${CUDAToolkit_INCLUDE_DIRS})
  if(${name}_INCLUDE_DIR)
    target_compile_definitions(lanewise_follow_packages INTERFACE LWI_WITH_${name})
    target_include_directories(lanewise_follow_packages SYSTEM INTERFACE ${${name}_INCLUDE_DIR})
  else()
    message(STATUS "Some of the score follower is left out: install ${package}")
  endif()
endfunction()
lanewise_follow_package(KISSFFT kissfft/kiss_fftr.h libkissfft-dev)
lanewise_follow_package(SAMPLERATE samplerate.h libsamplerate0-dev)
lanewise_follow_package(FLUIDSYNTH fluidsynth.h libfluidsynth-dev)
lanewise_follow_package(SNDFILE sndfile.h libsndfile1-dev)
lanewise_follow_package(PORTAUDIO portaudio.h portaudio19-dev)
lanewise_follow_package(LIBLO lo/lo.h liblo-dev)

lanewise_cpu_objects(cpu_objects lanewise_follow ${cpu_sources})

lanewise_objects(lanewise_follow_host ${host_sources})
target_link_libraries(lanewise_follow_host PRIVATE lanewise_follow_packages)
if(LANEWISE_HAS_CUDA)
  lanewise_follow_package(CUFFT cufft.h "the CUDA toolkit's libcufft-dev")
  target_sources(lanewise_follow_host PRIVATE ${kernel_sources} ${cufft_source})
  target_compile_definitions(lanewise_follow_host PRIVATE LWI_WITH_CUDA)
  target_link_libraries(lanewise_follow_host PRIVATE CUDA::cudart_static)
endif()

set(objects $<TARGET_OBJECTS:lanewise_follow_host> ${cpu_objects})
add_library(lanewise_follow_static STATIC ${objects})
target_link_libraries(lanewise_follow_static PUBLIC lanewise_static
                      $<BUILD_INTERFACE:lanewise_follow_packages>)
add_library(lanewise_follow SHARED ${objects} $<TARGET_OBJECTS:lanewise_host>
            ${LANEWISE_CPU_OBJECTS})
target_include_directories(lanewise_follow PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(lanewise_follow PRIVATE ${system_libraries})
get_target_property(link_options lanewise LINK_OPTIONS)
set_target_properties(lanewise_follow PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0
                      LINK_OPTIONS "${link_options}")
set_target_properties(lanewise_follow lanewise_follow_static PROPERTIES
                      OUTPUT_NAME lanewise_follow LINKER_LANGUAGE C
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# For the tests, which build the same sources around the SIMT stand-in.
set(LANEWISE_FOLLOW_SOURCES ${host_sources} ${cpu_objects} PARENT_SCOPE)
set(LANEWISE_FOLLOW_KERNELS ${kernel_sources} PARENT_SCOPE)

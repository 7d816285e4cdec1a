# The shared and static libraries. A source file's name says how it is built:
#   *_cpu.c    once for each instruction set
#   *_cuda.cu  by nvcc, and by the host compiler for the tests' SIMT stand-in
#   other *.c  once

set(library_folders core cpu reduce scan compact move histogram sort segmented split top_k merge
    strings hash runs listrank sparse tridiagonal random vector minimize particles text mtf huffman
    bzip2 knn)

function(lanewise_glob result pattern)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/src/ OUTPUT_VARIABLE patterns)
  list(TRANSFORM patterns APPEND /${pattern})
  file(GLOB files CONFIGURE_DEPENDS ${patterns})
  set(${result} ${files} PARENT_SCOPE)
endfunction()

lanewise_glob(LANEWISE_HOST_SOURCES *.c ${library_folders})
lanewise_glob(cpu_sources *_cpu.c ${library_folders})
lanewise_glob(LANEWISE_KERNEL_SOURCES *_cuda.cu cuda ${library_folders})
lanewise_glob(LANEWISE_GPU_SOURCES *.c cuda)
set(gpu_absent ${PROJECT_SOURCE_DIR}/src/core/gpu_absent.c)
list(REMOVE_ITEM LANEWISE_HOST_SOURCES ${cpu_sources} ${gpu_absent})

function(lanewise_objects name)
  add_library(${name} OBJECT ${ARGN})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
endfunction()

# src/core/machine.c tests the processor for these same features.
set(instruction_sets baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND instruction_sets avx2 avx512)
  set(avx2_flags -mavx2 -mfma -mbmi -mbmi2 -mpopcnt)
  set(avx512_flags ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vbmi
                   -mavx512vbmi2)
endif()

# Compiles sources once for each instruction set, and sets `result` to the objects.
function(lanewise_cpu_objects result name)
  set(objects)
  foreach(isa ${instruction_sets})
    lanewise_objects(${name}_${isa} ${ARGN})
    target_compile_definitions(${name}_${isa} PRIVATE LWI_ISA=${isa})
    target_compile_options(${name}_${isa} PRIVATE ${${isa}_flags})
    list(APPEND objects $<TARGET_OBJECTS:${name}_${isa}>)
  endforeach()
  set(${result} ${objects} PARENT_SCOPE)
endfunction()
lanewise_cpu_objects(LANEWISE_CPU_OBJECTS lanewise ${cpu_sources})

set(system_libraries pthread m ${CMAKE_DL_LIBS})
if(LANEWISE_HAS_CUDA)
  lanewise_objects(lanewise_host ${LANEWISE_HOST_SOURCES} ${LANEWISE_GPU_SOURCES}
                   ${LANEWISE_KERNEL_SOURCES})
  target_compile_definitions(lanewise_host PRIVATE LWI_WITH_CUDA)
  target_link_libraries(lanewise_host PRIVATE CUDA::cudart_static)
  list(APPEND system_libraries CUDA::cudart_static)
else()
  lanewise_objects(lanewise_host ${LANEWISE_HOST_SOURCES} ${gpu_absent})
endif()

add_library(lanewise SHARED)
add_library(lanewise_static STATIC)
foreach(library lanewise lanewise_static)
  target_sources(${library} PRIVATE $<TARGET_OBJECTS:lanewise_host> ${LANEWISE_CPU_OBJECTS})
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PRIVATE ${system_libraries})
  set_target_properties(${library} PROPERTIES OUTPUT_NAME lanewise LINKER_LANGUAGE C)
endforeach()
set_target_properties(lanewise PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
# The pool's threads outlive any context, so the library must never be unloaded.
target_link_options(lanewise PRIVATE LINKER:-z,nodelete LINKER:--exclude-libs,ALL
                    LINKER:--as-needed)

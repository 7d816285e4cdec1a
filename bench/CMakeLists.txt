add_executable(lanewise_bench main.c peer_loops.c)
target_link_libraries(lanewise_bench PRIVATE lanewise_harness)

option(LANEWISE_CUB "Time the GPU beside CUB" ON)
if(LANEWISE_HAS_CUDA AND LANEWISE_CUB)
  target_sources(lanewise_bench PRIVATE peer_cub.cu peer_cub_grouping.cu peer_cub_ordering.cu
                 peer_cub_runs.cu)
  target_compile_definitions(lanewise_bench PRIVATE BENCH_WITH_CUB)
  target_sources(lanewise_bench PRIVATE peer_cusparse.c)
  if(TARGET CUDA::cusparse)
    set_source_files_properties(peer_cusparse.c PROPERTIES COMPILE_DEFINITIONS BENCH_WITH_CUSPARSE)
    target_link_libraries(lanewise_bench PRIVATE CUDA::toolkit)
    set_property(TARGET lanewise_bench APPEND PROPERTY BUILD_RPATH ${CUDAToolkit_LIBRARY_DIR})
  endif()
  # The peer is built as its users build it.
  set_source_files_properties(peer_cub.cu peer_cub_grouping.cu peer_cub_ordering.cu
                              peer_cub_runs.cu PROPERTIES
                              COMPILE_OPTIONS "--extended-lambda;-Xcompiler=-fexceptions")
endif()

if(TARGET cudpp)
  add_executable(cudpp_bench cudpp_bench.c)
  target_link_libraries(cudpp_bench PRIVATE lanewise_harness cudpp)
endif()

option(LANEWISE_VQSORT "Time sorts beside Highway's vqsort if it is found" ON)
find_library(VQSORT_LIBRARY hwy_contrib)
if(LANEWISE_VQSORT AND VQSORT_LIBRARY)
  enable_language(CXX)
  target_sources(lanewise_bench PRIVATE peer_vqsort.cc)
  set_source_files_properties(peer_loops.c PROPERTIES COMPILE_DEFINITIONS BENCH_WITH_VQSORT)
  target_link_libraries(lanewise_bench PRIVATE ${VQSORT_LIBRARY} hwy)
endif()

# Abseil is linked statically, so that the program runs on machines without it.
find_library(ABSEIL_LIBRARY libabsl_raw_hash_set.a)
if(ABSEIL_LIBRARY)
  enable_language(CXX)
  get_filename_component(abseil_folder ${ABSEIL_LIBRARY} DIRECTORY)
  file(GLOB abseil_libraries ${abseil_folder}/libabsl_*.a)
  target_sources(lanewise_bench PRIVATE peer_abseil.cc)
  set_property(SOURCE peer_loops.c APPEND PROPERTY COMPILE_DEFINITIONS BENCH_WITH_ABSEIL)
  target_link_libraries(lanewise_bench PRIVATE -Wl,--start-group ${abseil_libraries}
                        -Wl,--end-group)
endif()

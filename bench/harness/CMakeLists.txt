# The cases, inputs and timing that `lanewise bench` and lanewise_bench share.
add_library(lanewise_harness STATIC cases.c coding.c grouping.c hashing.c linear.c measure.c
            ordering.c plan.c report.c sparse.c vectors.c)
target_include_directories(lanewise_harness PUBLIC ${PROJECT_SOURCE_DIR}/bench
                                                   ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(lanewise_harness PUBLIC lanewise_static m)

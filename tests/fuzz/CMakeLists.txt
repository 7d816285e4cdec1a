# The same checks make two programs: fuzz_quick, a test, and fuzz_guided, which `make fuzz` runs.
file(GLOB checks CONFIGURE_DEPENDS *.c)
list(FILTER checks EXCLUDE REGEX "/(quick|guided)\\.c$")
set(conformance ${PROJECT_SOURCE_DIR}/tests/conformance)
list(APPEND checks ${conformance}/bzip2_streams.c)

add_executable(fuzz_quick quick.c ${checks})
target_include_directories(fuzz_quick PRIVATE ${conformance})
target_compile_options(fuzz_quick PRIVATE -O1)
target_link_libraries(fuzz_quick PRIVATE lanewise_io lanewise_follow_static PkgConfig::cmocka
                      ${libbz2})
add_test(NAME fuzz COMMAND fuzz_quick)

# libFuzzer needs clang, which compiles the parsers again. The rest is the library as it was built.
find_program(CLANG clang)
if(NOT CLANG)
  return()
endif()
set(clang ${CLANG} -std=c11 -D_GNU_SOURCE -O1 -g1 -ffp-contract=off -fsanitize=address,undefined
    -fno-sanitize-recover=all -fno-sanitize-address-use-after-scope)
set(objects)
function(add_guided_object source variant)
  file(RELATIVE_PATH object ${PROJECT_SOURCE_DIR} ${source}.${variant}.o)
  string(REPLACE / _ object ${object})
  add_custom_command(OUTPUT ${object} DEPENDS ${source} DEPFILE ${object}.d COMMAND ${clang} ${ARGN}
                     -I${PROJECT_SOURCE_DIR}/include -I${PROJECT_SOURCE_DIR}/src -MD -MF ${object}.d
                     -c ${source} -o ${object})
  set(objects ${objects} ${object} PARENT_SCOPE)
endfunction()

foreach(source ${checks} ${CMAKE_CURRENT_SOURCE_DIR}/guided.c)
  add_guided_object(${source} check -I${conformance})
endforeach()
lanewise_glob(parsers *.c io huffman)
lanewise_glob(decoder dec*.c bzip2)
lanewise_glob(others midi_*.c follow)
foreach(source ${parsers} ${decoder} ${others} ${PROJECT_SOURCE_DIR}/src/text/unbwt_host.c)
  if(source MATCHES "_cpu\\.c$")
    foreach(isa ${instruction_sets})
      add_guided_object(${source} ${isa} -fsanitize=fuzzer-no-link -DLWI_ISA=${isa} ${${isa}_flags})
    endforeach()
  else()
    add_guided_object(${source} parser -fsanitize=fuzzer-no-link -DLWI_WITH_LZF
                      -I${LZF_INCLUDE_DIR})
  endif()
endforeach()

set(program ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/fuzz_guided)
set(libraries $<TARGET_FILE:lanewise_follow_static> $<TARGET_FILE:lanewise_static>)
if(LANEWISE_HAS_CUDA)
  list(APPEND libraries $<TARGET_FILE:CUDA::cudart_static>)
endif()
add_custom_command(OUTPUT ${program} DEPENDS ${objects} lanewise_follow_static lanewise_static
                   COMMAND ${clang} -fsanitize=fuzzer ${objects} ${libraries} -lcmocka -lbz2
                   -o ${program})
add_custom_target(guided_fuzzer DEPENDS ${program} fuzz_quick)

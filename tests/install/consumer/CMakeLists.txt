# A user's project. tests/install/run puts the sources beside this file.
cmake_minimum_required(VERSION 3.22)
project(consumer C Fortran)
find_package(lanewise 0.1 REQUIRED COMPONENTS follow)
enable_testing()

function(add_job name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${ARGN} m)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

foreach(kind "" _static)
  add_job(minimize${kind} lennard_jones.c lanewise::lanewise${kind})
  add_job(follow${kind} follow.c lanewise::follow${kind})
endforeach()
add_job(fortran from_fortran.f90 lanewise::lanewise)

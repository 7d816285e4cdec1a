# The extension, and around it a package that can be imported from BUILD/python.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
if(Python_NumPy_VERSION VERSION_LESS 2)
  message(FATAL_ERROR "The Python package needs NumPy 2, and ${Python_EXECUTABLE} has "
                      "${Python_NumPy_VERSION}")
endif()

set(package ${CMAKE_CURRENT_BINARY_DIR}/lanewise)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
add_library(lanewise_python MODULE ${sources})
target_compile_definitions(lanewise_python PRIVATE Py_LIMITED_API=0x030B0000)
# GCC would clear a struct with `rep stos`, which takes longer to start than memset takes in all.
target_compile_options(lanewise_python PRIVATE -fno-builtin-memset -fno-plt)
target_include_directories(lanewise_python PRIVATE src ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(lanewise_python PRIVATE lanewise_follow_static lanewise_mpi_algorithms
                      -Wl,--whole-archive lanewise_static -Wl,--no-whole-archive
                      Python::Module Python::NumPy)
# Hiding the CUDA runtime keeps it apart from the copies that PyTorch, CuPy and JAX load.
target_link_options(lanewise_python PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed)
set_target_properties(lanewise_python PROPERTIES OUTPUT_NAME _native PREFIX "" SUFFIX .abi3.so
                      LIBRARY_OUTPUT_DIRECTORY ${package} LINKER_LANGUAGE C)

# Only this small module links MPI, and only lanewise.mpi loads it.
if(TARGET lanewise_mpi)
  add_library(lanewise_python_link MODULE mpi_link.c)
  target_compile_definitions(lanewise_python_link PRIVATE Py_LIMITED_API=0x030B0000)
  target_include_directories(lanewise_python_link PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(lanewise_python_link PRIVATE lanewise_mpi_link Python::Module)
  set_target_properties(lanewise_python_link PROPERTIES OUTPUT_NAME _mpi_link PREFIX ""
                        SUFFIX .abi3.so LIBRARY_OUTPUT_DIRECTORY ${package}
                        INSTALL_RPATH_USE_LINK_PATH ON)
  add_dependencies(lanewise_python lanewise_python_link)
  if(SKBUILD)
    install(TARGETS lanewise_python_link DESTINATION lanewise)
  endif()
endif()

file(GLOB files CONFIGURE_DEPENDS lanewise/*.py lanewise/*.pyi lanewise/py.typed)
file(MAKE_DIRECTORY ${package})
foreach(file ${files})
  configure_file(${file} ${package} COPYONLY)
endforeach()

if(SKBUILD)
  install(TARGETS lanewise_python DESTINATION lanewise)
endif()

# What `cmake --install` and the Debian package hold besides the program: the libraries, their
# headers, and the files that find them. Everything is relocatable.
include(CMakePackageConfigHelpers)

set(templates ${CMAKE_CURRENT_LIST_DIR}/package)
set(generated ${PROJECT_BINARY_DIR}/package)
set(pkgconfig_folder ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
foreach(folder LIBDIR INCLUDEDIR)
  file(RELATIVE_PATH pkgconfig_${folder} ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
       ${CMAKE_INSTALL_FULL_${folder}})
  string(REGEX REPLACE "/$" "" pkgconfig_${folder} ${pkgconfig_${folder}})
endforeach()

set(system_flags "-lpthread -lm -ldl")
if(LANEWISE_HAS_CUDA)
  get_filename_component(cudart_folder ${CUDA_cudart_static_LIBRARY} DIRECTORY)
  set(system_flags "-L${cudart_folder} -lcudart_static -lrt ${system_flags}")
endif()

function(lanewise_pkgconfig name description flags private_flags)
  configure_file(${templates}/library.pc.in ${generated}/${name}.pc @ONLY)
  install(FILES ${generated}/${name}.pc DESTINATION ${pkgconfig_folder})
endfunction()

# lanewise_install_library(TARGET NAME DESCRIPTION [ARCHIVE...]) installs TARGET and TARGET_static
# as lanewise::NAME and lanewise::NAME_static. The static one needs the ARCHIVEs after it.
function(lanewise_install_library target name description)
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  set_target_properties(${target}_static PROPERTIES EXPORT_NAME ${name}_static)
  install(TARGETS ${target} ${target}_static EXPORT lanewise
          INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

  get_target_property(file ${target}_static OUTPUT_NAME)
  set(needed ${ARGN} ${system_flags})
  list(TRANSFORM needed REPLACE "^(lanewise.*)" "-l:lib\\1.a")
  list(JOIN needed " " needed)
  string(REPLACE _ - module ${file})
  lanewise_pkgconfig(${module} "${description}" -l${file} "${needed}")
  lanewise_pkgconfig(${module}-static "${description}" "-l:lib${file}.a ${needed}" "")
endfunction()

lanewise_install_library(lanewise lanewise "${PROJECT_DESCRIPTION}")
lanewise_install_library(lanewise_follow follow "Score following, and all of lanewise" lanewise)
install(FILES include/lanewise.h include/lanewise_follow.h TYPE INCLUDE)
install(DIRECTORY include/lanewise TYPE INCLUDE PATTERN mpi EXCLUDE)

if(TARGET lanewise_mpi)
  lanewise_install_library(lanewise_mpi mpi "Algorithms across MPI ranks, and all of lanewise"
                           lanewise)
  install(FILES include/lanewise_mpi.h TYPE INCLUDE)
  install(DIRECTORY include/lanewise/mpi DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/lanewise)
endif()

if(TARGET cudpp)
  lanewise_install_library(cudpp cudpp "The interface of CUDPP 2.3, served by lanewise")
  install(FILES include/cudpp.h include/cudpp_hash.h TYPE INCLUDE)
  install(FILES ${LANEWISE_CUDPP_HASH_LINKS} TYPE LIB)
  install(FILES ${templates}/cudpp-config.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/cudpp)
endif()

set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/lanewise)
configure_file(${templates}/lanewise-config.cmake.in ${generated}/lanewise-config.cmake @ONLY)
write_basic_package_version_file(${generated}/lanewise-config-version.cmake
                                 COMPATIBILITY SameMinorVersion)
install(EXPORT lanewise NAMESPACE lanewise:: FILE lanewise-targets.cmake
        DESTINATION ${cmake_folder})
install(FILES ${generated}/lanewise-config.cmake ${generated}/lanewise-config-version.cmake
        DESTINATION ${cmake_folder})
install(FILES README.md CHANGELOG.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The lanewise maintainers" CACHE STRING "The Debian package's maintainer")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "The lanewise and lwbzip2 programs, the shared and static C libraries, and\ntheir headers.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
# These are loaded on demand, so dpkg-shlibdeps does not see them.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS
    "libkissfft-float131, libsamplerate0, libsndfile1, libportaudio2, liblo7, liblzf1")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libfluidsynth3, bash-completion")
include(CPack)

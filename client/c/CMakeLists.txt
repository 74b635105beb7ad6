# It links the shared SDK, since a process that also uses C++ may hold only one copy of that. Its
# users need neither C++ nor Abseil.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(hetd_c SHARED ${sources})
add_library(hetd::c ALIAS hetd_c)
hetd_expose_folder(hetd_c PRIVATE)
target_include_directories(hetd_c PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/client/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(hetd_c PRIVATE hetd_base hetd_shared absl::strings Threads::Threads)
# A thread that ends frees its last message with this library's code, so that is never unloaded.
target_link_options(hetd_c PRIVATE
  LINKER:-z,nodelete LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/symbols.map)
set_target_properties(hetd_c PROPERTIES
  OUTPUT_NAME hetd-c EXPORT_NAME c INSTALL_RPATH $ORIGIN
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/symbols.map
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
add_dependencies(hetd_libraries hetd_c)
install(TARGETS hetd_c EXPORT hetdTargets)
install(FILES hetd.f90 DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/hetd)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/hetd)
set(module_compiler none)
if(HETD_HAS_FORTRAN)
  # It is static, so that one pkg-config file serves both languages, and a program in C takes
  # nothing from it and needs no Fortran run-time library.
  add_library(hetd_fortran STATIC hetd.f90)
  add_library(hetd::fortran ALIAS hetd_fortran)
  hetd_fortran_options(hetd_fortran)
  set(modules ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/hetd/fortran)
  file(MAKE_DIRECTORY ${modules})
  set_target_properties(hetd_fortran PROPERTIES OUTPUT_NAME hetd-fortran EXPORT_NAME fortran
    ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY} Fortran_MODULE_DIRECTORY ${modules})
  target_include_directories(hetd_fortran INTERFACE
    $<BUILD_INTERFACE:${modules}> $<INSTALL_INTERFACE:${CMAKE_INSTALL_LIBDIR}/hetd/fortran>)
  target_link_libraries(hetd_fortran PUBLIC hetd_c)
  add_dependencies(hetd_libraries hetd_fortran)
  install(TARGETS hetd_fortran EXPORT hetdFortranTargets)
  install(EXPORT hetdFortranTargets NAMESPACE hetd:: DESTINATION ${package_dir})
  install(FILES ${modules}/hetd.mod DESTINATION ${CMAKE_INSTALL_LIBDIR}/hetd/fortran)

  string(REGEX MATCH "^[0-9]+" major "${CMAKE_Fortran_COMPILER_VERSION}")
  set(module_compiler "${CMAKE_Fortran_COMPILER_ID} ${major}")
  set(pc_fortran_flags " -I\${libdir}/hetd/fortran")
  set(pc_fortran_libs " -lhetd-fortran")
endif()
configure_file(hetdFortran.cmake.in hetdFortran.cmake @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/hetdFortran.cmake DESTINATION ${package_dir})

# The installed file finds everything from its own place, so the tree can be moved.
file(RELATIVE_PATH to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
string(REGEX REPLACE "/$" "" pc_prefix "\${pcfiledir}/${to_prefix}")
cmake_path(APPEND pc_libdir "\${prefix}" ${CMAKE_INSTALL_LIBDIR})
cmake_path(APPEND pc_includedir "\${prefix}" ${CMAKE_INSTALL_INCLUDEDIR})
set(pc_fortran_source "\${includedir}/hetd/hetd.f90")
configure_file(hetd.pc.in hetd.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/hetd.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# So that PKG_CONFIG_PATH=build/lib/pkgconfig is enough.
set(pc_prefix ${PROJECT_BINARY_DIR})
set(pc_libdir ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
set(pc_includedir ${PROJECT_SOURCE_DIR}/client/include)
set(pc_fortran_source ${CMAKE_CURRENT_SOURCE_DIR}/hetd.f90)
configure_file(hetd.pc.in ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/pkgconfig/hetd.pc @ONLY)

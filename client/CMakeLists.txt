# Programs and libraries find each other by these, in the build folder and once installed.
file(RELATIVE_PATH HETD_LIB_TO_BIN ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_BINDIR})
file(RELATIVE_PATH HETD_BIN_TO_LIB ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})

add_subdirectory(sdk)
add_subdirectory(formats)
add_subdirectory(flow)
add_subdirectory(cli)
add_subdirectory(examples)
add_subdirectory(blas)

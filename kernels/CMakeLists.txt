add_subdirectory(backends)
add_subdirectory(dense)

add_subdirectory(c)
add_subdirectory(formats)
add_subdirectory(linear)
add_subdirectory(sdk)

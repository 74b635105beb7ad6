add_subdirectory(sdk)
add_subdirectory(formats)
add_subdirectory(cli)
add_subdirectory(examples)

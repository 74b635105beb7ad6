# Includes point from here to commands/, and from there to options/ and output/.
add_subdirectory(options)
add_subdirectory(output)
add_subdirectory(commands)

add_executable(het main.cc)
target_link_libraries(het PRIVATE hetd_cli_commands hetd_proto hetd_remote_messages
  absl::synchronization)
target_compile_definitions(het PRIVATE HETD_VERSION="${PROJECT_VERSION}")
install(TARGETS het)

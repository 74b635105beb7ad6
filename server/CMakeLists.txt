add_subdirectory(sandbox)
add_subdirectory(executor)
add_subdirectory(daemon)

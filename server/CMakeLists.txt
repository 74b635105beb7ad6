add_subdirectory(link)
add_subdirectory(sandbox)
add_subdirectory(executor)
add_subdirectory(daemon)

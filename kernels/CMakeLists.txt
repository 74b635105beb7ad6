add_subdirectory(backends/cpu)
add_subdirectory(backends/opencl)
add_subdirectory(dense)

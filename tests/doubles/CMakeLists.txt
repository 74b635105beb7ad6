# Doubles of GPU drivers. All land in one folder, which a test puts on an executor's
# LD_LIBRARY_PATH: that also makes it readable inside the sandbox.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/doubles)

add_subdirectory(engine)
add_subdirectory(faulty)
add_subdirectory(gpu)
add_subdirectory(level_zero)

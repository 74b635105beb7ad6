include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)

# Shared, so that a test, a driver's double and the doubles of its libraries see one state.
add_library(hetd_double_engine SHARED driver.cc fibers.cc memory.cc module.cc queue.cc)
hetd_expose_folder(hetd_double_engine PUBLIC)
target_link_libraries(hetd_double_engine PUBLIC hetd_base PRIVATE hetd_disk_cache hetd_test_daemon)
hetd_embed(hetd_double_engine abi.h shims/common.h shims/cuda.h shims/opencl.h)
# Sanitizers lose track of a stack that is switched.
set_source_files_properties(fibers.cc PROPERTIES COMPILE_OPTIONS "-O2;-fno-sanitize=all")

hetd_test(double_engine_test SOURCES engine_test.cc LIBRARIES hetd_double_engine)

include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)

hetd_library(hetd_fem_integration
  PUBLIC hetd_fem_base hetd_operation
  PRIVATE hetd_cpu hwy::hwy)
hetd_embed(hetd_fem_integration device.cl integrate.cl prism.cl reference.cl shapes.cl
  tabulated.cl tabulated_device.cl)
if(HETD_FUZZ)
  # Instrumented, it takes Clang over a quarter of an hour, and no fuzz target runs a kernel.
  set_source_files_properties(on_host.cc tabulated_on_host.cc
    PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
endif()
hetd_compile_alone(on_host.cc tabulated_on_host.cc)

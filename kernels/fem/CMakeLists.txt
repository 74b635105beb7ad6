include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)

hetd_library(hetd_fem
  PUBLIC hetd_placement
  PRIVATE hetd_cpu hwy::hwy)
hetd_embed(hetd_fem device.cl integrate.cl prism.cl shapes.cl)
if(HETD_FUZZ)
  # Instrumented, it takes Clang over a quarter of an hour, and no fuzz target runs a kernel.
  set_source_files_properties(on_host.cc PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
endif()
hetd_compile_alone(on_host.cc tuning.cc)

include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)

hetd_library(hetd_disk_cache SOURCES disk_cache.cc memory_file.cc PUBLIC hetd_base)

hetd_library(hetd_jit SOURCES entries.cc host_compiler.cc signature.cc source.cc tokens.cc
  PUBLIC hetd_disk_cache hetd_scheduler)
hetd_embed(hetd_jit device_dialect.cl host_dialect.inl)

include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)

hetd_library(hetd_disk_cache SOURCES disk_cache.cc memory_file.cc PUBLIC hetd_base)

hetd_library(hetd_jit
  SOURCES
    tokens.cc preprocessor.cc types.cc tree.cc
    parser.cc parse_declarations.cc parse_expressions.cc typing.cc
    terms.cc accesses.cc ranges.cc prover.cc check_plan.cc
    type_printer.cc printer.cc entries.cc host_compiler.cc signature.cc source.cc
  PUBLIC hetd_disk_cache hetd_placement)
hetd_embed(hetd_jit
  checks.inl device_dialect.cl device_reduction.cl host_dialect.inl host_loops.inl predefined.inl)

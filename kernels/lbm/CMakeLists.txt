include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)

hetd_library(hetd_lbm
  PUBLIC hetd_placement hetd_prepared
  PRIVATE hetd_cpu hwy::hwy)
hetd_implement(hetd_lbm lbm)
hetd_embed(hetd_lbm box.cl box_kernels.cl collide.cl links.cl moments.cl sparse.cl sparse_kernels.cl
  step_kernels.cl work_items.cl)
# The source says where it wants an FMA, so a cell's result is the same on every path to it.
target_compile_options(hetd_lbm PRIVATE -ffp-contract=off)
set_source_files_properties(box_on_host.cc geometry.cc oblique_walls.cc rows.cc sparse_index.cc
  sparse_on_host.cc PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
# Or what a collision works out from its rates would stay inside the loop over cells.
set_property(SOURCE rows.cc APPEND PROPERTY COMPILE_OPTIONS -fno-trapping-math)

add_subdirectory(primitives)
add_subdirectory(cpu)
add_subdirectory(portable)

hetd_library(hetd_dense
  PUBLIC hetd_dense_primitives hetd_prepared PRIVATE hetd_dense_cpu hetd_dense_portable)
hetd_implement(hetd_dense dense)

# These build on the algorithms above, and define the rest of the domain's operations.
add_subdirectory(automatic)
add_subdirectory(spectra)
target_link_libraries(hetd_dense INTERFACE $<LINK_ONLY:hetd_dense_automatic> $<LINK_ONLY:hetd_dense_spectra>)

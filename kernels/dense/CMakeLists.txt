add_subdirectory(primitives)
add_subdirectory(cpu)
add_subdirectory(portable)

hetd_library(hetd_dense PUBLIC hetd_dense_primitives PRIVATE hetd_dense_cpu hetd_dense_portable)
hetd_implement(hetd_dense dense)

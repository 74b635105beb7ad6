# It is loaded into other people's programs, so it brings no library with it but libc and libm, and
# shows no symbol but the routines' and dlclose.
add_library(hetd-blas SHARED binding.cc call.cc checks.cc copy.cc link.cc loaded.cc operands.cc
  presence.cc settings.cc symbols.cc thresholds.cc)
hetd_compile_alone(symbols.cc)
hetd_expose_folder(hetd-blas PRIVATE)
target_include_directories(hetd-blas PRIVATE ../include)
target_include_directories(hetd-blas PRIVATE
  $<TARGET_PROPERTY:hetd_base,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_options(hetd-blas PRIVATE -fno-sanitize=all)
target_compile_definitions(hetd-blas PRIVATE HETD_LIB_TO_BIN="${HETD_LIB_TO_BIN}")
target_link_libraries(hetd-blas PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(hetd-blas PRIVATE -fno-sanitize=all -static-libstdc++ -static-libgcc
  LINKER:-z,nodelete LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/symbols.map)

set_target_properties(hetd-blas PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${HETD_BIN_TO_LIB})

hetd_library(hetd_blas_launch SOURCES launch.cc watcher.cc PUBLIC hetd_base PRIVATE hetd_sdk)

add_executable(hetd-blas-relay graphs.cc pool.cc relay.cc)
hetd_expose_folder(hetd-blas-relay PRIVATE)
target_link_libraries(hetd-blas-relay PRIVATE
  hetd_blas_launch hetd_formats hetd_proto hetd_sdk hetd_service absl::synchronization)
add_dependencies(hetd-blas hetd-blas-relay)

install(TARGETS hetd-blas hetd-blas-relay)

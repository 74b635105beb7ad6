hetd_library(hetd_store
  SOURCES database.cc store.cc store_files.cc submission.cc
  PUBLIC hetd_proto hetd_remote_messages absl::function_ref absl::time
  PRIVATE SQLite::SQLite3)

# Becomes a stored job's het, inside the sandbox.
add_executable(hetd-confine confine.cc)
target_link_libraries(hetd-confine PRIVATE hetd_sandbox ${CMAKE_DL_LIBS})
install(TARGETS hetd-confine)

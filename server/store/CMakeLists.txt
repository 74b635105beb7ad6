hetd_proto_library(hetd_store_messages PROTOS hetd/internal/record.proto
  PUBLIC hetd_remote_messages)
hetd_library(hetd_store
  SOURCES backup.cc ballast.cc check.cc database.cc layout.cc record_copies.cc repair.cc store.cc
          store_backlog.cc store_files.cc store_health.cc submission.cc tables.cc verifier.cc
  PUBLIC hetd_limits hetd_proto hetd_store_messages absl::function_ref absl::time
  PRIVATE SQLite::SQLite3)

# Becomes a stored job's het, inside the sandbox.
add_executable(hetd-confine confine.cc)
target_link_libraries(hetd-confine PRIVATE hetd_sandbox ${CMAKE_DL_LIBS})
install(TARGETS hetd-confine)

hetd_proto_library(hetd_messages
  PROTOS hetd/v1/hetd.proto hetd/v1/graph.proto hetd/v1/descriptors.proto
         hetd/v1/simulation.proto)
hetd_proto_library(hetd_service GRPC PROTOS hetd/v1/hetd.proto PUBLIC hetd_messages gRPC::grpc++)
set(remote hetd/v1/store.proto hetd/v1/transfer.proto)
hetd_proto_library(hetd_remote_messages PROTOS ${remote} hetd/v1/staged.proto
  PUBLIC hetd_messages)
hetd_proto_library(hetd_remote_services GRPC PROTOS ${remote}
  PUBLIC hetd_remote_messages gRPC::grpc++)
hetd_proto_library(hetd_graph_file PROTOS hetd/v1/graph_file.proto)

add_subdirectory(lane)
hetd_library(hetd_proto SOURCES wire.cc PUBLIC hetd_base hetd_lane hetd_messages)
hetd_library(hetd_chunks SOURCES chunks.cc PUBLIC hetd_base hetd_remote_messages
  PRIVATE PkgConfig::xxhash)

install(DIRECTORY hetd operations DESTINATION ${CMAKE_INSTALL_DATADIR}/hetd/proto
  PATTERN simulation.proto EXCLUDE PATTERN staged.proto EXCLUDE)

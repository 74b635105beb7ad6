hetd_proto_library(hetd_messages
  PROTOS hetd/v1/hetd.proto hetd/v1/graph.proto hetd/v1/descriptors.proto
         hetd/v1/simulation.proto)
hetd_proto_library(hetd_service GRPC PROTOS hetd/v1/hetd.proto PUBLIC hetd_messages gRPC::grpc++)
hetd_proto_library(hetd_graph_file PROTOS hetd/v1/graph_file.proto)

hetd_library(hetd_proto SOURCES wire.cc PUBLIC hetd_base hetd_messages)

install(DIRECTORY hetd DESTINATION ${CMAKE_INSTALL_DATADIR}/hetd/proto
  PATTERN simulation.proto EXCLUDE)

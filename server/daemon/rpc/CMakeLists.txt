hetd_library(hetd_daemon_rpc
  PUBLIC hetd_daemon_node hetd_remote_services hetd_service
  PRIVATE gRPC::grpc++_reflection PkgConfig::microhttpd prometheus-cpp::core)

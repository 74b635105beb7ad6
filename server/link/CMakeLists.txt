hetd_proto_library(hetd_link_messages PROTOS hetd/internal/executor.proto PUBLIC hetd_messages)
hetd_library(hetd_link SOURCES channel.cc pages.cc PUBLIC hetd_link_messages hetd_proto)

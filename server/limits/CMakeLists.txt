hetd_library(hetd_limits
  SOURCES budget.cc cgroup.cc folders.cc node_limits.cc pacer.cc processes.cc reserve.cc
          shortage.cc
  PUBLIC hetd_base)

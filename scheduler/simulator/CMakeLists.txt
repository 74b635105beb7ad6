hetd_library(hetd_simulator
  SOURCES lower_bound.cc network.cc simulation.cc virtual_device.cc virtual_gang.cc
  PUBLIC hetd_scheduler)

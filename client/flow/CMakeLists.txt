hetd_library(hetd_flow
  SOURCES
    case.cc
    checksum.cc
    closed_mesh.cc
    field_files.cc
    obstacles.cc
    openings.cc
    picture.cc
    presets.cc
    pulse.cc
    readings.cc
    state_file.cc
    thin_walls.cc
    time_step.cc
    vessel.cc
    voxels.cc
    wake.cc
    wall_fit.cc
    wall_shear.cc
  PUBLIC hetd_formats hetd_sdk absl::flat_hash_map
  PRIVATE absl::flat_hash_set PkgConfig::xxhash)

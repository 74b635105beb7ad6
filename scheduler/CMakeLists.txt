hetd_library(hetd_scheduler
  SOURCES admission.cc attachments.cc buffer.cc call.cc coherence.cc dot_recorder.cc expander.cc
          graph.cc kernel.cc replicas.cc runtime.cc runtime_expansion.cc shared_loops.cc shares.cc
          speeds.cc task_runner.cc tile.cc tuner.cc work_stealing.cc worker_pool.cc
  PUBLIC hetd_base absl::btree absl::flat_hash_map absl::flat_hash_set absl::function_ref absl::inlined_vector
         absl::node_hash_map)

hetd_library(hetd_scheduler
  SOURCES admission.cc attachments.cc backlog.cc buffer.cc call.cc coherence.cc core.cc
    cost_model.cc curve.cc dispatcher.cc dot_recorder.cc eviction.cc expander.cc explanation.cc
    fair_share.cc gang.cc graph.cc kernel.cc layout.cc machine.cc meter.cc page_homes.cc pipeline.cc
    plan.cc policy.cc replicas.cc runtime.cc runtime_accelerators.cc runtime_expansion.cc
    shared_loops.cc shares.cc task_runner.cc thread_starter.cc tile.cc trace.cc transfer.cc tuner.cc
    work.cc worker_pool.cc worker_queues.cc worker_team.cc worker_tree.cc
  PUBLIC hetd_base absl::btree absl::fixed_array absl::flat_hash_map absl::flat_hash_set absl::function_ref absl::inlined_vector
         absl::node_hash_map)

add_subdirectory(simulator)

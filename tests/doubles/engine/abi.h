// What the engine and a compiled module agree on. Both compile this file, so it includes nothing.
#pragma once

namespace hetd::doubles::abi {

struct WorkItem {
  unsigned local_id[3];
  unsigned group_id[3];
  unsigned group_size[3];
  unsigned groups[3];
  void (*barrier)();
};

struct Parameter {
  unsigned bytes;
  bool is_pointer;
};

// A module exports one for each kernel, as "hetd_entry_" and the kernel's name.
struct Entry {
  // `arguments` points to the value of each parameter.
  void (*run)(const WorkItem* item, void* const* arguments);
  const Parameter* parameters;
  unsigned parameter_count;
};

}  // namespace hetd::doubles::abi

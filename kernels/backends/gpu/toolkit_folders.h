// Where a vendor's libraries lie: in a toolkit, a conda environment, or pip's packages.
//
// Only this process's own environment has a say, which for an executor is the daemon's.
#pragma once

#include <string>
#include <vector>

#include "kernels/backends/gpu/libraries.h"

namespace hetd::gpu {

struct ToolkitSearch {
  // Roots that somebody has chosen for hetd, or that belong to the system. They come first.
  std::vector<std::string> named;
  // Roots that are merely at hand, such as an active environment. Libraries there count only if no
  // user but root and this one could have put them there, since they will run in every user's jobs.
  std::vector<std::string> at_hand;
  // A folder counts if it has a file whose name starts with one of these.
  std::vector<std::string> stems;
};

// The loader's own search, and then the folders of each root. A root is a prefix, a site-packages
// folder, or the `nvidia` folder in that. Empty and relative roots are ignored.
Folders FindToolkitFolders(const ToolkitSearch& search);

// Empty if it is not set.
std::string Variable(const char* name);

// The prefixes of the active Python and conda environments, of this program, of the first python3
// on PATH, and those that pip uses outside an environment.
std::vector<std::string> EnvironmentPrefixes();

}  // namespace hetd::gpu

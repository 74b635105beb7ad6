// How `het exec` prepares a program for the drop-in library, and what it leaves in the environment.
#pragma once

namespace hetd {
struct Inventory;
}

namespace hetd::blas {

// The node's PowerOf, which spares the library a relay for a call that the relay would decline.
inline constexpr char kPowerVariable[] = "HETD_EXEC_POWER";
// The cores of `het exec`, as a cpu_set_t in hexadecimal. It lets the relay start a daemon.
inline constexpr char kCoresVariable[] = "HETD_EXEC_CORES";

// The rest is for het and the relay, and is not in the library.

// The cores of a node, or more than any library has threads if the node has an accelerator.
int PowerOf(const Inventory& node);

// Sets the variables above and those of the program's BLAS. `node` is null if it is unknown.
void PrepareEnvironment(const Inventory* node);

// Gives the calling thread the cores of `het exec`. False if the program was not started by that.
bool AdoptCoresOfLaunch();

}  // namespace hetd::blas

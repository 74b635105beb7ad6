// hetd-executor: started by the daemon for each job, with their socket pair as standard input.
#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include <cstdlib>
#include <iostream>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "base/mapping.h"
#include "base/status_macros.h"
#include "base/unix_socket.h"
#include "kernels/backends/registry/registry.h"
#include "proto/wire.h"
#include "server/executor/crash_handler.h"
#include "server/executor/devices.h"
#include "server/executor/executor.h"
#include "server/executor/gpu_users.h"
#include "server/link/channel.h"
#include "server/sandbox/sandbox.h"

namespace hetd::executor {
namespace {

// Compilers that drivers start must not inherit the socket.
int TakeSocket() {
  const int socket = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  const Descriptor nothing(open("/dev/null", O_RDONLY | O_CLOEXEC));
  dup2(nothing.get(), STDIN_FILENO);
  return socket;
}

// Where dlopen looks: LD_LIBRARY_PATH, the system's folders, and this program's run path, which in
// a wheel leads to the libraries that the wheel carries.
std::vector<std::string> LibrarySearchPath() {
  void* const program = dlopen(nullptr, RTLD_LAZY);
  Dl_serinfo size{};
  if (dlinfo(program, RTLD_DI_SERINFOSIZE, &size) != 0) return {};
  // The first element is the header, and the rest is room for what follows it.
  std::vector<Dl_serinfo> info(size.dls_size / sizeof size + 1, size);
  if (dlinfo(program, RTLD_DI_SERINFO, info.data()) != 0) return {};
  const Dl_serpath* const entries = info.front().dls_serpath;
  std::vector<std::string> folders(size.dls_cnt);
  for (size_t i = 0; i < folders.size(); ++i) folders[i] = entries[i].dls_name;
  return folders;
}

absl::StatusOr<sandbox::Report> EnterSandbox(const internal::Launch& launch) {
  PrepareDrivers(launch);
  backends::BackendPaths paths = PathsOfBackends(launch);
  paths.writable.push_back(launch.cache_directory());
  paths.writable.push_back(launch.temporary_directory());
  for (std::string& folder : LibrarySearchPath()) {
    // A relative folder would mean the root here.
    if (folder.starts_with('/')) paths.readable.push_back(std::move(folder));
  }
  setenv("TMPDIR", launch.temporary_directory().c_str(), /*replace=*/1);
  if (launch.probe() && launch.unconfined()) return sandbox::Report{};
  return sandbox::Enter({std::move(paths.readable), std::move(paths.writable), paths.listens});
}

struct Pages {
  Mapping lane;  // Empty if the job has none.
  Mapping lease;
  Mapping demand;
};

absl::StatusOr<Pages> ReceivePages(link::MessageReader& reader) {
  using enum Mapping::Protection;
  Pages pages;
  for (internal::ToExecutor message; !message.has_demand_page();) {
    HETD_RETURN_IF_ERROR(reader.Read(message));
    HETD_ASSIGN_OR_RETURN(const Descriptor page, reader.TakeDescriptor());
    if (message.has_lane()) {
      HETD_ASSIGN_OR_RETURN(pages.lane,
                            Mapping::Shared(page.get(), sizeof(lane::Page), kReadWrite));
      pages.lane.Prefault();
    } else if (message.has_lease_page()) {
      HETD_ASSIGN_OR_RETURN(pages.lease,
                            Mapping::Shared(page.get(), sizeof(link::LeasePage), kReadOnly));
    } else {
      HETD_ASSIGN_OR_RETURN(pages.demand,
                            Mapping::Shared(page.get(), sizeof(link::DemandPage), kReadWrite));
    }
  }
  return pages;
}

// Returns only if the executor cannot start.
absl::Status Run(int socket) {
  link::MessageReader reader(socket, /*accepts_descriptors=*/true);
  internal::ToExecutor first;
  HETD_RETURN_IF_ERROR(reader.Read(first));
  const internal::Launch& launch = first.launch();

  HETD_ASSIGN_OR_RETURN(const sandbox::Report sandbox, EnterSandbox(launch));
  if (launch.watch()) return ReportGpuUsers(launch.inventory(), socket);
  HETD_ASSIGN_OR_RETURN(const Discovery found, Discover(launch, backends::AllBackends()));
  internal::FromExecutor ready;
  *ready.mutable_ready()->mutable_inventory() = found.inventory;
  ready.mutable_ready()->mutable_inventory()->mutable_sandbox_gaps()->Assign(sandbox.gaps.begin(),
                                                                             sandbox.gaps.end());
  ready.mutable_ready()->mutable_inventory()->set_is_confined(sandbox.landlock_abi > 0 &&
                                                              sandbox.seccomp);
  HETD_RETURN_IF_ERROR(link::SendMessage(socket, ready));
  if (launch.probe()) std::_Exit(EXIT_SUCCESS);

  HETD_ASSIGN_OR_RETURN(const Pages pages, ReceivePages(reader));
  auto& demand = *reinterpret_cast<link::DemandPage*>(pages.demand.data());
  auto* const lane = reinterpret_cast<lane::Page*>(pages.lane.data());
  InstallCrashHandler(demand);
  std::vector<scheduler::Device*> devices;
  devices.reserve(found.devices.size());
  for (const auto& device : found.devices) devices.push_back(device.get());

  auto* executor = new Executor(std::move(devices), launch.inventory(), socket,
                                *reinterpret_cast<const link::LeasePage*>(pages.lease.data()),
                                demand, lane, launch.cache_directory());
  std::thread(&Executor::FollowLease, executor).detach();
  if (lane != nullptr) std::thread(&Executor::StandBy, executor).detach();
  std::_Exit(executor->Serve(reader).ok() ? EXIT_SUCCESS : EXIT_FAILURE);
}

}  // namespace
}  // namespace hetd::executor

int main() {
  if (!hetd::PeerOf(STDIN_FILENO).ok()) {
    std::cerr << "hetd-executor is started by hetd, and not by hand\n";
    return 2;
  }
  // A run's scratch, such as packed panels, then lies in the pages that the last run touched.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  const int socket = hetd::executor::TakeSocket();
  hetd::internal::FromExecutor last;
  *last.mutable_fatal() = hetd::wire::ToError(hetd::executor::Run(socket));
  hetd::link::SendMessage(socket, last).IgnoreError();
  std::_Exit(EXIT_FAILURE);  // Drivers' exit handlers have nothing to save.
}

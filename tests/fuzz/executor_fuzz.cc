// Fuzzes the daemon's side of a job with all that an executor can do: send any bytes, and write
// anything on its demand page. Meanwhile the client has buffers, a run and a publication under way.

#include <sys/socket.h>

#include <array>
#include <future>

#include "server/daemon/jobs/job.h"
#include "server/link/channel.h"
#include "spdlog/spdlog.h"
#include "tests/fuzz/check_reader.h"

namespace hetd::daemon {
namespace {

using test::Require;

class ScriptedExecutor final : public ExecutorLink {
 public:
  explicit ScriptedExecutor(int socket) : reader_(socket, /*accepts_descriptors=*/false) {}

  pid_t pid() const override { return 0; }
  void Send(const internal::ToExecutor&, int) override {}
  absl::Status Read(internal::FromExecutor& message) override { return reader_.Read(message); }
  void SetStopped(bool) override {}
  void Kill() override {}
  Child::Ending Reap() override { return {.how = "has ended"}; }

 private:
  link::MessageReader reader_;
};

class Client final : public Recipient {
 public:
  void Deliver(const v1::Response& response) override {
    Require(v1::Response().ParseFromString(response.SerializeAsString()), "the client can read it");
    Require(!std::exchange(answered_.at(response.sequence()), true), "a request is answered once");
  }
  void JobEnded(const absl::Status& cause) override { Require(!cause.ok(), "an end has a cause"); }

 private:
  std::array<bool, 5> answered_ = {};
};

std::vector<v1::Request> Requests() {
  std::vector<v1::Request> requests(4);
  for (const int which : {0, 1}) {
    v1::BufferSpec& spec = *requests[which].mutable_create_buffers()->mutable_spec();
    spec.set_type(v1::ELEMENT_TYPE_F64);
    spec.set_rows(which == 0 ? 1 : 33'000);
    spec.set_cols(1);
    requests[3].mutable_publish()->add_buffers(which + 1);
  }
  requests[2].mutable_submit();
  requests[3].mutable_publish()->set_name("kept");
  for (size_t i = 0; i < requests.size(); ++i) requests[i].set_sequence(i + 1);
  return requests;
}

void Scribble(absl::string_view bytes, const Descriptor& page) {
  const Mapping mapping =
      Mapping::Shared(page.get(), sizeof(link::DemandPage), Mapping::Protection::kReadWrite)
          .value();
  for (size_t i = 0; i < mapping.size() && !bytes.empty(); ++i) {
    mapping.data()[i] = static_cast<std::byte>(bytes[i % bytes.size()]);
  }
}

void Serve(absl::string_view bytes, Accounts& accounts) {
  v1::Inventory inventory;
  inventory.add_devices()->set_is_host(true);
  inventory.mutable_devices(0)->set_workers(4);
  inventory.add_devices()->set_memory_bytes(1000);
  double now = 0;
  Arbiter arbiter(inventory, {.clock = [&now] { return now; }});
  NameTable names(accounts, [] {});
  std::atomic<uint64_t> last_id = 0;
  std::promise<void> finished;
  std::array<int, 2> ends{};
  Require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0, "there is a socket");
  const Descriptor ours(ends[0]), theirs(ends[1]);

  Account& account = accounts.Of(1);
  Arbiter::Admitted admitted = arbiter.Admit(account, v1::JOB_CLASS_NORMAL).value();
  Scribble(bytes, admitted.demand_page);
  Job job({std::make_unique<ScriptedExecutor>(ours.get()), std::move(admitted),
           std::make_shared<JobAccount>(account), account.OpenJob().value(), last_id, names,
           absl::OkStatus(), [&finished] { finished.set_value(); }});
  const auto client = std::make_shared<Client>();
  for (v1::Request& request : Requests())
    Require(job.Handle(std::move(request), client).ok(), "it is taken");
  for (int tick = 0; tick < 2; ++tick) {
    arbiter.Tick();
    ++now;
  }
  v1::NodeStatus status;
  arbiter.Describe(status);
  job.Describe(*status.add_jobs());

  send(theirs.get(), bytes.data(), bytes.size(), MSG_DONTWAIT);
  shutdown(theirs.get(), SHUT_WR);
  finished.get_future().wait();
  job.Describe(*status.add_jobs());
  Require(v1::NodeStatus().ParseFromString(status.SerializeAsString()),
          "everyone's status can be read");
}

}  // namespace
}  // namespace hetd::daemon

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  spdlog::set_level(spdlog::level::off);
  hetd::daemon::Accounts accounts({}, {8 << 20});
  hetd::daemon::Serve({reinterpret_cast<const char*>(data), size}, accounts);
  hetd::test::Require(accounts.resources().memory.used() == 0 &&
                          accounts.resources().descriptors.used() == 0 &&
                          accounts.Of(1).jobs() == 0,
                      "all is given back");
  return 0;
}

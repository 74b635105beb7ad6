#include "tests/soak/mistakes.h"

#include <netinet/in.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <future>
#include <iostream>
#include <map>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "base/unix_socket.h"
#include "client/sdk/store_client.h"
#include "hetd/hetd.h"
#include "tests/soak/soak.h"

namespace hetd::soak {
namespace {

using internal::StoreClient;
constexpr int64_t kMebibyte = 1 << 20;

class Mistaken {
 public:
  Mistaken(const Mistake& mistake, const Library& library, const std::string& address)
      : mistake_(mistake),
        library_(library),
        options_{
            .address = address, .on_output = [](std::string_view, bool) {}, .name = mistake.name} {}

  absl::Status Make() {
    const std::map<std::string, absl::Status (Mistaken::*)()> own = {
        {"hold_memory", &Mistaken::HoldMemory},
        {"hold_descriptors", &Mistaken::HoldDescriptors},
        {"keep_mapped", &Mistaken::KeepMapped},
        {"flood", &Mistaken::Flood},
        {"floods", &Mistaken::Floods},
        {"connect", &Mistaken::Connect},
        {"knock", &Mistaken::Knock},
        {"queue", &Mistaken::Queue},
        {"upload", &Mistaken::Upload}};
    const auto found = own.find(mistake_.name);
    return found == own.end() ? RunTask() : (this->*found->second)();
  }

 private:
  absl::Status Hold(int64_t held) const {
    std::cout << "held " << held << std::endl;  // NOLINT(performance-avoid-endl): it is waited for.
    absl::SleepFor(mistake_.hold);
    return absl::OkStatus();
  }

  absl::Status RunTask() {
    HETD_ASSIGN_OR_RETURN(const Job job, Job::Open(options_));
    const double seconds = absl::ToDoubleSeconds(mistake_.hold);
    return job
        .Submit(library_.Call(mistake_.name, {}, {mistake_.amount, seconds, int64_t{getuid()}}))
        .Wait();
  }

  // Until it has `count`, or is refused one.
  static std::vector<Buffer> Take(const Job& job, int64_t count, int64_t bytes) {
    std::vector<Buffer> buffers;
    while (std::ssize(buffers) < count) {
      absl::StatusOr<Buffer> buffer = job.CreateVector<float>(bytes / 4);
      if (!buffer.ok()) break;
      buffers.push_back(*std::move(buffer));
    }
    return buffers;
  }

  absl::Status HoldMemory() {
    HETD_ASSIGN_OR_RETURN(const Job job, Job::Open(options_));
    const std::vector<Buffer> large = Take(job, mistake_.amount / 16, 16 * kMebibyte);
    const std::vector<Buffer> small =
        Take(job, mistake_.amount - 16 * std::ssize(large), kMebibyte);
    return Hold(16 * std::ssize(large) + std::ssize(small));
  }

  absl::Status HoldDescriptors() {
    HETD_ASSIGN_OR_RETURN(const Job job, Job::Open(options_));
    const std::vector<Buffer> buffers = Take(job, mistake_.amount, 260 << 10);
    return Hold(std::ssize(buffers));
  }

  absl::Status KeepMapped() {
    HETD_ASSIGN_OR_RETURN(const Job job, Job::Open(options_));
    HETD_ASSIGN_OR_RETURN(const Buffer buffer,
                          job.CreateVector<float>(mistake_.amount * kMebibyte / 4));
    HETD_ASSIGN_OR_RETURN(const View<float> view, buffer.Write<float>());
    job.Close(absl::OkStatus());
    return Hold(mistake_.amount);
  }

  // Graphs that stand behind a long task. What it holds is the most that were unfinished.
  absl::Status Flood() {
    HETD_ASSIGN_OR_RETURN(const Job job, Job::Open(options_));
    HETD_ASSIGN_OR_RETURN(const Buffer count, job.CreateVector<double>(1));
    const Run first = job.Submit(
        library_.Call("leak", {InOut(count)}, {0, absl::ToDoubleSeconds(mistake_.hold)}));
    int64_t ahead = 0;
    for (int64_t i = 1; i <= mistake_.amount; ++i) {
      job.Submit(Fill(count, static_cast<double>(i)));
      if (ahead + 1 == i && !first.done()) ahead = i;
    }
    HETD_ASSIGN_OR_RETURN(const View<const double> last, count.Read<double>());
    std::cout << "held " << ahead << '\n';
    return last(0) == static_cast<double>(mistake_.amount) ? absl::OkStatus()
                                                           : absl::DataLossError("a run was lost");
  }

  // As a pool of workers would.
  absl::Status Floods() {
    std::array<std::future<absl::Status>, 5> floods;
    for (auto& flood : floods) flood = std::async(std::launch::async, &Mistaken::Flood, this);
    absl::Status status;
    for (auto& flood : floods) status.Update(flood.get());
    return status;
  }

  absl::Status OpenMany(const auto& open) const {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    std::vector<Descriptor> sockets(mistake_.amount);
    for (int64_t i = 0; i < mistake_.amount; ++i) sockets[i] = open(i);
    return Hold(std::ranges::count_if(sockets, &Descriptor::valid));
  }

  // To both of the daemon's sockets.
  absl::Status Connect() {
    const std::string path(absl::StripPrefix(options_.address, "unix:"));
    return OpenMany([&](int64_t i) {
      return (i % 4 == 3 ? ConnectToUnixSocket(path + ".fd", SOCK_SEQPACKET)
                         : ConnectToUnixSocket(path, SOCK_STREAM))
          .value_or(Descriptor());
    });
  }

  // Every other one says a little, and then no more.
  absl::Status Knock() {
    const sockaddr_in address{AF_INET, htons(mistake_.port), {htonl(INADDR_LOOPBACK)}};
    return OpenMany([&](int64_t i) {
      Descriptor opened(socket(AF_INET, SOCK_STREAM, 0));
      if (connect(opened.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0)
        return Descriptor();
      if (i % 2 == 0) SendSome(opened.get(), "\x16\x03").IgnoreError();
      return opened;
    });
  }

  // Jobs that wait for an endless one, each with an input of `bytes`, until one is refused.
  absl::Status Store(int64_t count, int64_t bytes) const {
    HETD_ASSIGN_OR_RETURN(const StoreClient store, StoreClient::Connect(options_));
    v1::Submission submission;
    for (const char* word : {"lbm", "cavity", "--size", "64,64", "--steps", "1000000000000"})
      submission.add_arguments(word);
    HETD_ASSIGN_OR_RETURN(const auto first, store.Submit(submission, {}, [](bool) {}));
    submission.add_after(first.job.id());
    int64_t stored = 0;
    for (; stored < count; ++stored) {
      std::map<std::string, Descriptor> files;
      if (bytes > 0) {
        Descriptor file(memfd_create("input", 0));
        HETD_RETURN_IF_ERROR(WriteAt(file.get(), bytes - 64, absl::StrCat(first.job.id(), stored)));
        HETD_ASSIGN_OR_RETURN(const Contents contents, ContentsOf(file.get()));
        submission.clear_inputs();
        v1::StoredFile& input = *submission.add_inputs();
        input.set_name("input");
        input.mutable_file()->set_digest(contents.digest);
        input.mutable_file()->set_bytes(contents.bytes);
        files.emplace(contents.digest, std::move(file));
      }
      if (!store.Submit(submission, files, [](bool) {}).ok()) break;
    }
    HETD_RETURN_IF_ERROR(Hold(stored));
    return CancelJob(first.job.id(), options_).status();
  }
  absl::Status Queue() { return Store(mistake_.amount, 0); }
  absl::Status Upload() { return Store(mistake_.amount / 4, 4 * kMebibyte); }

  const Mistake& mistake_;
  const Library& library_;
  const ConnectOptions options_;
};

}  // namespace

absl::Status Make(const Mistake& mistake, const std::string& address, uid_t user) {
  // The build may lie in a folder that is closed to the user.
  const auto program = std::filesystem::read_symlink("/proc/self/exe");
  HETD_ASSIGN_OR_RETURN(const Library library,
                        Library::Read(program.parent_path() / "libhetd_mistakes.so"));
  HETD_RETURN_IF_ERROR(Become(user));
  return Mistaken(mistake, library, address).Make();
}

}  // namespace hetd::soak

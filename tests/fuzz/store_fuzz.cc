// Fuzzes the store as hetd.v1.Store reaches it. The input is calls, each a byte for its kind and
// its user, and then a message after its length as a varint. No fuzzer can guess a digest or an id,
// so a short digest stands for that of its own text, and a digit for that job's id.

#include <cstdlib>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/digest.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "google/protobuf/util/delimited_message_util.h"
#include "proto/stored_jobs.h"
#include "server/store/maintenance.h"
#include "server/store/store.h"
#include "tests/fuzz/check_reader.h"

namespace hetd {
namespace {

namespace fs = std::filesystem;
using google::protobuf::io::CodedInputStream;
using test::Require;

constexpr store::Allowance kAllowance = {.bytes = 20'000, .jobs = 4, .seconds = 60};

template <typename Message>
Message Next(CodedInputStream& input) {
  Message message;
  if (!google::protobuf::util::ParseDelimitedFromCodedStream(&message, &input, nullptr)) return {};
  return message;
}

void Complete(v1::FileName& file) {
  if (file.digest().size() < 16) file.set_digest(Digest(file.digest()));
}

// In memory, since the store waits for its disk.
fs::path NewFolder() {
  std::string name = "/dev/shm/hetd-fuzz-XXXXXX";
  Require(mkdtemp(name.data()) != nullptr, "there is a folder for the store");
  return name;
}

class Calls {
 public:
  ~Calls() { fs::remove_all(folder_); }

  absl::Status Take(uint8_t kind, CodedInputStream& input) {
    const uid_t user = kind / 4 % 2;
    switch (kind % 4) {
      case 0:
        return Put(user, Next<v1::FilePart>(input));
      case 1:
        return Submit(user, Next<v1::Submission>(input));
      default:
        return Touch(user, Next<v1::StoredJobRequest>(input).id(), kind % 4 == 3);
    }
  }

  void CheckDisk() const {
    Require(store::Check({folder_}).value().notes.empty(), "the store is sound");
    for (const fs::directory_entry& shelf : fs::directory_iterator(folder_ / "files")) {
      int64_t bytes = 0;
      for (const fs::directory_entry& file : fs::directory_iterator(shelf)) {
        bytes += static_cast<int64_t>(file.file_size());
        Require(file.path().has_extension() ||
                    Digest(ReadSmallFile(file.path()).value()) == file.path().filename(),
                "a whole file matches its name");
      }
      Require(bytes <= kAllowance.bytes, "a user's files are within the quota");
    }
  }

 private:
  struct Known {
    uid_t user;
    std::string id;
  };

  const Known* Named(const std::string& digit) const {
    const size_t index = digit.size() == 1 ? digit[0] - '0' : jobs_.size();
    return index < jobs_.size() ? &jobs_[index] : nullptr;
  }
  void Resolve(std::string& id) const {
    if (const Known* job = Named(id)) id = job->id;
  }

  absl::Status Put(uid_t user, v1::FilePart part) {
    Complete(*part.mutable_file());
    std::optional<absl::string_view> rest = part.data();
    return store_->PutFile(user, part.file(), part.offset(),
                           [&] { return std::exchange(rest, std::nullopt); });
  }

  absl::Status Submit(uid_t user, v1::Submission submission) {
    for (std::string& id : *submission.mutable_after()) Resolve(id);
    for (v1::StoredFile& input : *submission.mutable_inputs()) {
      Resolve(*input.mutable_job());
      if (input.has_file()) Complete(*input.mutable_file());
    }
    HETD_ASSIGN_OR_RETURN(const v1::Submitted answer, store_->Submit(user, submission));
    Require(answer.has_job() == answer.missing().empty(), "it is stored, or files are asked for");
    if (!answer.has_job()) return absl::OkStatus();
    jobs_.push_back({user, answer.job().id()});
    for (const v1::StoredFile& input : submission.inputs()) {
      const fs::path name = input.name();
      Require(name.is_relative() && name == name.lexically_normal() && *name.begin() != "..",
              "an input lies in its job's folder");
      Require(!input.has_file() || store_->OpenFile(user, input.file()).ok(),
              "a stored job has its files");
    }
    return absl::OkStatus();
  }

  absl::Status Touch(uid_t user, const std::string& name, bool removes) {
    const Known* const known = Named(name);
    HETD_ASSIGN_OR_RETURN(const v1::StoredJob job, store_->Get(user, known ? known->id : name));
    Require(known == nullptr || known->user == user, "another user's job is not found");
    if (removes) return store_->Remove(user, job.id()).status();
    HETD_RETURN_IF_ERROR(
        store_->Cancel(user, job.id(), absl::CancelledError("by its owner")).status());
    Require(wire::HasEnded(store_->Get(user, job.id()).value()), "a cancelled job has ended");
    return absl::OkStatus();
  }

  const fs::path folder_ = NewFolder();
  const std::unique_ptr<store::Store> store_ =
      store::Store::Open(folder_, {[](uid_t) { return kAllowance; }}).value();
  std::vector<Known> jobs_;
};

}  // namespace
}  // namespace hetd

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const google::protobuf::LogSilencer silence;
  hetd::CodedInputStream input(data, static_cast<int>(size));
  hetd::Calls calls;
  for (uint8_t kind = 0; input.ReadRaw(&kind, 1);) {
    const absl::Status status = calls.Take(kind, input);
    hetd::test::CheckClientRefusal(status, size);
    hetd::Require(!absl::IsUnavailable(status), "the database does not fail");
  }
  calls.CheckDisk();
  return 0;
}

#include "client/formats/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/byte_count.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "client/formats/input_file.h"

namespace hetd::formats {
namespace {

constexpr size_t kArchiveBlockBytes = size_t{64} << 10;
constexpr absl::string_view kGzipMagic = "\x1F\x8B\x08";

absl::Status Damaged(const char* why) {
  return absl::InvalidArgumentError(
      absl::StrCat("cannot be unpacked: ",
                   why == nullptr ? "it is damaged" : Printable(std::string(why).substr(0, 200))));
}

// As macOS adds to what it packs.
bool IsHidden(const std::string& name) {
  return std::filesystem::path(name).filename().string().starts_with('.');
}

bool IsData(absl::string_view name) {
  return std::ranges::any_of(
      std::array{".mtx", ".npy", ".csv", ".tsv", ".msh", ".stl", ".png"},
      [&](const char* ending) { return absl::EndsWithIgnoreCase(name, ending); });
}

}  // namespace

// One pass over the file, from its start.
class Archive::Decoder {
 public:
  explicit Decoder(int64_t file_bytes)
      : limit_(std::max(kAlwaysAllowedBytes, kMaxRatio * file_bytes)) {}

  absl::Status Start(int file) {
    archive* const reader = reader_.get();
    for (const auto support : {archive_read_support_filter_bzip2, archive_read_support_filter_xz,
                               archive_read_support_filter_zstd, archive_read_support_format_tar,
                               archive_read_support_format_zip, archive_read_support_format_empty,
                               archive_read_support_format_raw}) {
      support(reader);
    }
    std::array<char, kGzipMagic.size()> magic{};
    if (pread(file, magic.data(), magic.size(), 0) < 0 || lseek(file, 0, SEEK_SET) != 0)
      return absl::ErrnoToStatus(errno, "cannot be read");
    if (absl::string_view(magic.data(), magic.size()) != kGzipMagic)
      return Check(archive_read_open_fd(reader, file, kArchiveBlockBytes));
    // libarchive's own gzip filter does not verify the checksum, so a flipped bit would be a
    // number.
    gzip_.reset(gzdopen(fcntl(file, F_DUPFD_CLOEXEC, 0), "rb"));
    if (gzip_ == nullptr) return absl::ErrnoToStatus(errno, "cannot be read");
    return Check(archive_read_open(reader, this, nullptr, Inflate, nullptr));
  }

  // Null after the last entry.
  absl::StatusOr<archive_entry*> Next() {
    archive_entry* entry = nullptr;
    const int outcome = archive_read_next_header(reader_.get(), &entry);
    if (outcome == ARCHIVE_EOF) return nullptr;
    // A warning is of a name that the locale cannot spell.
    if (outcome != ARCHIVE_WARN) HETD_RETURN_IF_ERROR(Check(outcome));
    return entry;
  }

  absl::StatusOr<size_t> ReadSome(absl::Span<char> bytes) {
    const la_ssize_t count = archive_read_data(reader_.get(), bytes.data(), bytes.size());
    HETD_RETURN_IF_ERROR(Check(count));
    HETD_RETURN_IF_ERROR(Charge(unpacked_, count));
    return static_cast<size_t>(count);
  }

  // gzip's checksum lies past the end of the archive within it.
  absl::Status Finish() {
    const void* unused = nullptr;
    while (gzip_ != nullptr && Inflate(nullptr, this, &unused) > 0) continue;
    return gzip_status_;
  }

 private:
  static la_ssize_t Inflate(archive* /*reader*/, void* self, const void** block) {
    Decoder& decoder = *static_cast<Decoder*>(self);
    *block = decoder.block_.data();
    const int count = gzread(decoder.gzip_.get(), decoder.block_.data(), kArchiveBlockBytes);
    int error = Z_OK;
    gzerror(decoder.gzip_.get(), &error);
    decoder.gzip_status_.Update(error == Z_OK          ? decoder.Charge(decoder.inflated_, count)
                                : error == Z_BUF_ERROR ? Damaged("the gzip file is truncated")
                                                       : Damaged("the gzip file is damaged"));
    return decoder.gzip_status_.ok() ? count : la_ssize_t{ARCHIVE_FATAL};
  }

  absl::Status Check(la_ssize_t outcome) const {
    HETD_RETURN_IF_ERROR(gzip_status_);
    return outcome < 0 ? Damaged(archive_error_string(reader_.get())) : absl::OkStatus();
  }

  absl::Status Charge(int64_t& total, int64_t bytes) const {
    total += bytes;
    if (total <= limit_) return absl::OkStatus();
    return absl::InvalidArgumentError(absl::StrFormat(
        "it unpacks to more than %d times its size, past the limit of %s; unpack it first, or "
        "save it uncompressed",
        kMaxRatio, ByteCount(static_cast<double>(limit_))));
  }

  const int64_t limit_;
  int64_t inflated_ = 0;
  int64_t unpacked_ = 0;
  absl::Status gzip_status_;
  std::array<char, kArchiveBlockBytes> block_{};
  std::unique_ptr<gzFile_s, int (*)(gzFile)> gzip_{nullptr, gzclose};
  const std::unique_ptr<archive, int (*)(archive*)> reader_{archive_read_new(), archive_read_free};
};

bool Archive::Recognises(absl::string_view start) {
  constexpr size_t kTarMagicAt = 257;
  const auto has = [&](size_t at, absl::string_view magic) {
    return at <= start.size() && absl::StartsWith(start.substr(at), magic);
  };
  // Text may have "ustar" there too, but no NUL before it.
  const bool is_tar = has(kTarMagicAt - 1, {"\0ustar", 6});
  const bool is_bzip2 = has(0, "BZh") && has(4, "1AY&SY");
  const bool is_xz = has(0, "\3757zXZ"), is_zstd = has(0, "\x28\xB5\x2F\xFD");
  return has(0, kGzipMagic) || has(0, "PK\3\4") || is_tar || is_bzip2 || is_xz || is_zstd;
}

Archive::Archive(Descriptor file) : file_(std::move(file)) {}
Archive::~Archive() = default;

absl::StatusOr<std::unique_ptr<Archive>> Archive::Open(Descriptor file) {
  std::unique_ptr<Archive> opened(new Archive(std::move(file)));
  HETD_RETURN_IF_ERROR(opened->List());
  return opened;
}

absl::Status Archive::Rewind() {
  decoder_ = std::make_unique<Decoder>(lseek(file_.get(), 0, SEEK_END));
  return decoder_->Start(file_.get());
}

absl::Status Archive::List() {
  HETD_RETURN_IF_ERROR(Rewind());
  std::vector<char> block(kArchiveBlockBytes);
  for (int64_t position = 0; std::cmp_less_equal(position, kMaxMembers); ++position) {
    HETD_ASSIGN_OR_RETURN(archive_entry* const entry, decoder_->Next());
    if (entry == nullptr) return decoder_->Finish();
    const char* const name = archive_entry_pathname(entry);
    Member member{.name = name == nullptr ? "" : name, .position = position};
    member.name.resize(std::min<size_t>(member.name.size(), PATH_MAX));
    for (size_t count = 1; count > 0; member.bytes += static_cast<int64_t>(count)) {
      HETD_ASSIGN_OR_RETURN(count, decoder_->ReadSome(absl::MakeSpan(block)));
    }
    if (archive_entry_filetype(entry) == AE_IFREG && !IsHidden(member.name))
      members_.push_back(std::move(member));
  }
  return absl::InvalidArgumentError(
      absl::StrCat("the archive has more than the limit of ", kMaxMembers, " entries"));
}

absl::StatusOr<const Archive::Member*> Archive::MainMember() const {
  if (members_.empty()) return absl::InvalidArgumentError("the file is empty once unpacked");
  const bool has_data = std::ranges::any_of(members_, IsData, &Member::name);
  std::vector<const Member*> data;
  for (const Member& member : members_) {
    if (!has_data || IsData(member.name)) data.push_back(&member);
  }
  const Member* const shortest =
      std::ranges::min(data, {}, [](const Member* member) { return member->name.size(); });
  const std::filesystem::path name = shortest->name;
  const std::string family = (name.parent_path() / name.stem()).string() + "_";
  if (std::ranges::all_of(data, [&](const Member* other) {
        return other == shortest || (name.extension() == ".mtx" && other->name.starts_with(family));
      })) {
    return shortest;
  }
  constexpr size_t kMaxNamed = 5;
  std::string names;
  for (size_t i = 0; i < std::min(data.size(), kMaxNamed); ++i)
    absl::StrAppend(&names, i == 0 ? "" : ", ", Quote(data[i]->name));
  return absl::InvalidArgumentError(
      absl::StrFormat("the archive holds %d files (%s%s); unpack the one that is meant",
                      data.size(), names, data.size() > kMaxNamed ? ", ..." : ""));
}

absl::Status Archive::Select(const Member& member) {
  HETD_RETURN_IF_ERROR(Rewind());
  for (int64_t position = 0; position <= member.position; ++position) {
    HETD_ASSIGN_OR_RETURN(const archive_entry* const entry, decoder_->Next());
    if (entry == nullptr) return Damaged("it has changed since it was opened");
  }
  return absl::OkStatus();
}

absl::StatusOr<size_t> Archive::ReadSome(absl::Span<char> bytes) {
  return decoder_->ReadSome(bytes);
}

absl::string_view UnpackedName(absl::string_view path) {
  for (const absl::string_view ending : {".gz", ".bz2", ".xz", ".zst", ".zip", ".tgz", ".tar"}) {
    if (absl::EndsWithIgnoreCase(path, ending)) path.remove_suffix(ending.size());
  }
  return path;
}

}  // namespace hetd::formats

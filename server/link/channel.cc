#include "server/link/channel.h"

#include <poll.h>

#include <algorithm>
#include <cstdint>
#include <tuple>
#include <utility>

#include "base/status_macros.h"
#include "base/unix_socket.h"
#include "google/protobuf/io/coded_stream.h"
#include "proto/wire.h"

namespace hetd::link {
namespace {

using google::protobuf::io::CodedInputStream;
using google::protobuf::io::CodedOutputStream;

constexpr size_t kHeaderBytes = sizeof(uint32_t);
constexpr size_t kUsualBufferBytes = 16 << 10;
// A client's largest message, and room for the envelope.
constexpr size_t kMaxFrameBytes = wire::kMaxMessageBytes + 1024;

}  // namespace

std::string Frame(const google::protobuf::MessageLite& message) {
  const size_t size = message.ByteSizeLong();
  std::string frame(kHeaderBytes + size, '\0');
  auto* bytes = reinterpret_cast<uint8_t*>(frame.data());
  std::ignore = message.SerializeWithCachedSizesToArray(
      CodedOutputStream::WriteLittleEndian32ToArray(size, bytes));
  return frame;
}

absl::Status SendMessage(int socket, const google::protobuf::MessageLite& message, int passed) {
  const std::string frame = Frame(message);
  for (absl::string_view rest = frame; !rest.empty(); passed = -1) {
    HETD_ASSIGN_OR_RETURN(const size_t sent, SendSome(socket, rest, passed));
    rest.remove_prefix(sent);
  }
  return absl::OkStatus();
}

MessageReader::MessageReader(int socket, bool accepts_descriptors)
    : socket_(socket), accepts_descriptors_(accepts_descriptors), buffer_(kUsualBufferBytes) {}

absl::Status MessageReader::Buffer(size_t bytes) {
  if (end_ - begin_ >= bytes) return absl::OkStatus();
  if (begin_ > 0) std::copy(buffer_.begin() + begin_, buffer_.begin() + end_, buffer_.begin());
  end_ -= std::exchange(begin_, 0);
  if (buffer_.size() < bytes) buffer_.resize(bytes);
  while (end_ < bytes) {
    HETD_ASSIGN_OR_RETURN(const size_t received,
                          ReceiveSome(socket_, absl::MakeSpan(buffer_).subspan(end_),
                                      accepts_descriptors_ ? &descriptors_ : nullptr));
    if (received == 0) return absl::DeadlineExceededError("no message came in time");
    end_ += received;
  }
  return absl::OkStatus();
}

absl::Status MessageReader::Read(google::protobuf::MessageLite& message) {
  HETD_RETURN_IF_ERROR(Buffer(kHeaderBytes));
  uint32_t size = 0;
  std::ignore = CodedInputStream::ReadLittleEndian32FromArray(
      reinterpret_cast<uint8_t*>(&buffer_[begin_]), &size);
  if (size > kMaxFrameBytes) return absl::DataLossError("a message is too long");
  HETD_RETURN_IF_ERROR(Buffer(kHeaderBytes + size));
  const bool parsed = message.ParseFromArray(buffer_.data() + begin_ + kHeaderBytes, size);
  begin_ += kHeaderBytes + size;
  if (begin_ == end_ && buffer_.size() > kUsualBufferBytes) {
    buffer_ = std::vector<char>(kUsualBufferBytes);  // An idle job does not keep a large one.
    begin_ = end_ = 0;
  }
  return parsed ? absl::OkStatus() : absl::DataLossError("a message is malformed");
}

// It does not yield: behind a busy thread it would lose a time slice, where a sleeper preempts.
void MessageReader::Spin(std::chrono::microseconds limit) const {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  pollfd readable{.fd = socket_, .events = POLLIN};
  while (begin_ == end_ && poll(&readable, 1, 0) == 0) {
    if (std::chrono::steady_clock::now() >= deadline) return;
  }
}

absl::StatusOr<Descriptor> MessageReader::TakeDescriptor() {
  if (descriptors_.empty()) return absl::DataLossError("a descriptor did not arrive");
  Descriptor oldest = std::move(descriptors_.front());
  descriptors_.erase(descriptors_.begin());
  return oldest;
}

}  // namespace hetd::link

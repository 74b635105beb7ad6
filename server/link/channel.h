// Messages, and the descriptors that go with them, between the daemon and an executor.
#pragma once

#include <chrono>
#include <cstddef>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/descriptor.h"
#include "google/protobuf/message_lite.h"

namespace hetd::link {

// The message with its length before it.
std::string Frame(const google::protobuf::MessageLite& message);

// Blocks until all is sent. Callers that share the socket take turns.
absl::Status SendMessage(int socket, const google::protobuf::MessageLite& message, int passed = -1);

class MessageReader {
 public:
  // Descriptors from a peer that is not trusted are discarded.
  MessageReader(int socket, bool accepts_descriptors);

  // Blocks for the next message. Fails at the end of the stream, and on one that is malformed.
  absl::Status Read(google::protobuf::MessageLite& message);

  // Stays on the core until there is something to read, for `limit` at most.
  void Spin(std::chrono::microseconds limit) const;

  // The oldest descriptor not yet taken, which has come no later than its message.
  absl::StatusOr<Descriptor> TakeDescriptor();

 private:
  absl::Status Buffer(size_t bytes);

  int socket_;
  bool accepts_descriptors_;
  std::vector<char> buffer_;
  size_t begin_ = 0;
  size_t end_ = 0;
  std::vector<Descriptor> descriptors_;
};

}  // namespace hetd::link

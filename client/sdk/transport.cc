#include "client/sdk/transport.h"

#include <bit>
#include <utility>

namespace hetd::internal {

v1::Scalar ToWire(const lane::Number& number) {
  v1::Scalar scalar;
  if (number.type == lane::Number::kInteger) {
    scalar.set_integer(std::bit_cast<int64_t>(number.bits));
  } else {
    scalar.set_real(std::bit_cast<double>(number.bits));
  }
  return scalar;
}

v1::Response Reply::Brief::Expand() const {
  v1::Response response = *pattern;
  response.set_sequence(report.sequence);
  v1::RunReport& run = *response.mutable_run();
  run.set_seconds(report.seconds);
  for (v1::NamedScalar& result : *run.mutable_results())
    *result.mutable_value() = ToWire(report.result);
  for (const v1::Count& device : run.tasks_by_device()) {
    for (v1::DeviceUse& use : *run.mutable_use()) {
      if (use.device() == device.name()) use.set_busy_seconds(report.busy_seconds);
    }
  }
  return response;
}

v1::Request RepeatRequest(const KeptGraph& graph, absl::Span<const lane::Number> values) {
  v1::Request request;
  request.mutable_repeat()->set_graph(graph.id);
  for (const lane::Number& value : values) *request.mutable_repeat()->add_values() = ToWire(value);
  return request;
}

std::shared_ptr<Reply> Transport::Repeat(const std::shared_ptr<KeptGraph>& graph,
                                         absl::Span<const lane::Number> values) {
  return Send(RepeatRequest(*graph, values));
}

}  // namespace hetd::internal

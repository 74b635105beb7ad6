#include "server/messages/buffer_shape.h"

#include <cstdint>
#include <utility>

namespace hetd::messages {
namespace {

using scheduler::ElementType;

ElementType TypeOf(v1::ElementType type) {
  switch (type) {
    case v1::ELEMENT_TYPE_F32:
      return ElementType::kF32;
    case v1::ELEMENT_TYPE_I32:
      return ElementType::kI32;
    case v1::ELEMENT_TYPE_I64:
      return ElementType::kI64;
    case v1::ELEMENT_TYPE_COMPLEX_F32:
      return ElementType::kComplexF32;
    case v1::ELEMENT_TYPE_COMPLEX_F64:
      return ElementType::kComplexF64;
    default:
      return ElementType::kF64;
  }
}

}  // namespace

scheduler::Buffer::Shape ShapeOf(const v1::BufferSpec& spec) {
  scheduler::Buffer::Shape shape{TypeOf(spec.type()), static_cast<int64_t>(spec.rows()),
                                 static_cast<int64_t>(spec.cols()),
                                 static_cast<int64_t>(spec.stride())};
  if (spec.row_major()) std::swap(shape.rows, shape.cols);
  return shape;
}

}  // namespace hetd::messages

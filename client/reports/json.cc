#include "client/reports/json.h"

#include <nlohmann/json.hpp>

#include "client/formats/json_syntax.h"

namespace hetd::reports {

using Json = nlohmann::ordered_json;

JsonObject::JsonObject() : value_(std::make_unique<Json>(Json::object())) {}
JsonObject::JsonObject(JsonObject&& other) noexcept = default;
JsonObject& JsonObject::operator=(JsonObject&& other) noexcept = default;
JsonObject::~JsonObject() = default;

void JsonObject::SetBool(const std::string& key, bool value) { (*value_)[key] = value; }
void JsonObject::SetInteger(const std::string& key, int64_t value) { (*value_)[key] = value; }
void JsonObject::SetReal(const std::string& key, double value) { (*value_)[key] = value; }

void JsonObject::SetText(const std::string& key, absl::string_view value) {
  (*value_)[key] = std::string(value);
}

void JsonObject::SetObject(const std::string& key, const JsonObject& value) {
  (*value_)[key] = *value.value_;
}

void JsonObject::SetList(const std::string& key, const std::vector<std::string>& values) {
  (*value_)[key] = values;
}

void JsonObject::SetList(const std::string& key, const std::vector<int64_t>& values) {
  (*value_)[key] = values;
}

void JsonObject::SetList(const std::string& key, const std::vector<double>& values) {
  (*value_)[key] = values;
}

void JsonObject::SetList(const std::string& key, const std::vector<JsonObject>& values) {
  Json& list = (*value_)[key] = Json::array();
  for (const JsonObject& value : values) list.push_back(*value.value_);
}

void JsonObject::AddKeysOf(absl::string_view text) {
  if (!formats::CheckJsonSyntax(text).ok()) return;
  const Json other = Json::parse(text.begin(), text.end());
  if (!other.is_object()) return;
  for (const auto& [key, value] : other.items()) value_->emplace(key, Json(value));
}

std::string JsonObject::ToString() const {
  return value_->dump(/*indent=*/-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

}  // namespace hetd::reports

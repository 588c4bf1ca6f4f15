#include "base/json.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>

#include <fmt/format.h>

#include "base/error.h"
#include "base/float_text.h"
#include "base/json_out.h"
#include "base/utf8.h"

namespace omnigraph {
namespace {

void write_json_escape(std::string& out, unsigned char byte) {
  switch (byte) {
    case '"': out += "\\\""; break;
    case '\\': out += "\\\\"; break;
    case '\n': out += "\\n"; break;
    case '\r': out += "\\r"; break;
    case '\t': out += "\\t"; break;
    case '\b': out += "\\b"; break;
    case '\f': out += "\\f"; break;
    default: out += byte < 0x20 ? fmt::format("\\u{:04x}", byte) : "\xef\xbf\xbd";
  }
}

// How many of the first bytes are surely ASCII that needs no escape, tested eight at a time.
size_t plain_prefix_size(std::string_view text) {
  const auto is_plain = [&](size_t at) {
    uint64_t word = 0;
    std::memcpy(&word, text.data() + at, sizeof word);
    return JsonOut::is_plain(word);
  };
  if (text.size() < 8) return 0;
  size_t at = 0;
  for (; at + 8 < text.size(); at += 8) {
    if (!is_plain(at)) return at;
  }
  return is_plain(text.size() - 8) ? text.size() : at;
}

}  // namespace

struct JsonWriter {
  JsonOut& out;

  void operator()(std::monostate) const { out.put("null"); }
  void operator()(bool value) const { value ? out.put("true") : out.put("false"); }
  void operator()(int64_t value) const { out.put_integer(value); }
  void operator()(uint64_t value) const { out.put_integer(value); }
  void operator()(const Json::Real& real) const {
    if (real.size > 0) {
      out.put({real.digits.data(), real.size});
    } else if (std::isfinite(real.value)) {
      write_float(out.flush(), real.value, FloatStyle::kJson);
    } else {
      out.put("null");
    }
  }
  void operator()(const std::string& value) const { out.put_string(value); }
  void operator()(const Json::Raw& raw) const { out.put(raw.text); }
  void operator()(const Json::Array& items) const {
    out.put('[');
    for (const Json& item : items) {
      if (&item != items.data()) out.put(',');
      std::visit(*this, item.value_);
    }
    out.put(']');
  }
  void operator()(const Json::Object& members) const {
    out.put('{');
    for (const Json::Member& member : members) {
      if (&member != members.data()) out.put(',');
      out.put_string(member.first);
      out.put(':');
      std::visit(*this, member.second.value_);
    }
    out.put('}');
  }
};

Json::Json() = default;
Json::Json(std::nullptr_t) {}
Json::Json(bool value) : value_(value) {}
Json::Json(double value) : value_(Real{value}) {}
Json::Json(const char* value) : value_(std::in_place_type<std::string>, value) {}
Json::Json(std::string_view value) : value_(std::in_place_type<std::string>, value) {}
Json::Json(std::string value) : value_(std::move(value)) {}
Json::Json(Array value) : value_(std::move(value)) {}
Json::Json(Object value) : value_(std::move(value)) {}
Json::Json(Raw value) : value_(std::move(value)) {}
Json::Json(const Json& other) = default;
[[gnu::flatten]] Json::Json(Json&& other) noexcept = default;
Json::~Json() = default;

// Both go through a temporary, because `other` may be a member or an item of this value.
Json& Json::operator=(const Json& other) { return *this = Json(other); }
Json& Json::operator=(Json&& other) noexcept {
  auto taken = std::move(other.value_);
  value_ = std::move(taken);
  return *this;
}

Json Json::from_int(int64_t value) {
  Json json;
  json.value_.emplace<int64_t>(value);
  return json;
}

Json Json::from_uint(uint64_t value) {
  if (std::in_range<int64_t>(value)) return from_int(static_cast<int64_t>(value));
  Json json;
  json.value_ = value;
  return json;
}

Json Json::spelt_number(double value, std::string_view digits) {
  Real real{.value = value, .size = static_cast<uint8_t>(digits.size())};
  if (digits.size() > real.digits.size()) return Raw{std::string(digits)};
  std::ranges::copy(digits, real.digits.begin());
  Json json;
  json.value_ = real;
  return json;
}

Json Json::object(std::initializer_list<Member> members) { return Json(Object(members)); }
Json Json::array(std::initializer_list<Json> items) { return Json(Array(items)); }

bool Json::is_null() const { return std::holds_alternative<std::monostate>(value_); }

std::optional<bool> Json::as_bool() const {
  if (const auto* value = std::get_if<bool>(&value_)) return *value;
  return std::nullopt;
}

std::optional<int64_t> Json::as_int() const {
  if (const auto* value = std::get_if<int64_t>(&value_)) return *value;
  return std::nullopt;
}

std::optional<uint64_t> Json::as_uint() const {
  if (const auto* value = std::get_if<uint64_t>(&value_)) return *value;
  if (const auto value = as_int(); value && *value >= 0) return static_cast<uint64_t>(*value);
  return std::nullopt;
}

std::optional<double> Json::as_number() const {
  if (const auto* value = std::get_if<Real>(&value_)) return value->value;
  if (const auto value = as_int()) return static_cast<double>(*value);
  if (const auto value = as_uint()) return static_cast<double>(*value);
  const Raw* raw = as_raw();
  if (raw == nullptr) return std::nullopt;
  double value = 0;  // which it stays if it is too near zero for a double
  const char* end = raw->text.data() + raw->text.size();
  const bool is_number = std::from_chars(raw->text.data(), end, value).ptr == end;
  return is_number && !raw->text.empty() ? std::optional(value) : std::nullopt;
}

const std::string* Json::as_string() const { return std::get_if<std::string>(&value_); }
const Json::Array* Json::as_array() const { return std::get_if<Array>(&value_); }
const Json::Object* Json::as_object() const { return std::get_if<Object>(&value_); }
const Json::Raw* Json::as_raw() const { return std::get_if<Raw>(&value_); }

const Json* Json::find(std::string_view key) const {
  const Object* members = as_object();
  if (members == nullptr) return nullptr;
  for (const auto& [name, value] : *members) {
    if (name == key) return &value;
  }
  return nullptr;
}

const Json& Json::operator[](std::string_view key) const {
  static const Json null;
  const Json* member = find(key);
  return member != nullptr ? *member : null;
}

Json& Json::set(std::string_view key, Json value) {
  if (is_null()) value_ = Object();
  auto* members = std::get_if<Object>(&value_);
  OG_ASSERT(members != nullptr);
  for (auto& [name, old_value] : *members) {
    if (name != key) continue;
    old_value = std::move(value);
    return *this;
  }
  members->emplace_back(key, std::move(value));
  return *this;
}

void Json::erase(std::string_view key) {
  if (auto* members = std::get_if<Object>(&value_)) {
    std::erase_if(*members, [&](const Member& member) { return member.first == key; });
  }
}

Json& Json::push(Json value) {
  if (is_null()) value_ = Array();
  auto* items = std::get_if<Array>(&value_);
  OG_ASSERT(items != nullptr);
  items->push_back(std::move(value));
  return *this;
}

std::string_view Json::kind_name() const {
  if (is_null()) return "null";
  if (as_bool()) return "a Boolean";
  if (as_number()) return "a number";
  if (as_string() != nullptr) return "a string";
  return as_array() != nullptr ? "an array" : "an object";
}

void Json::write(std::string& out) const {
  JsonOut pieces(out);
  std::visit(JsonWriter{pieces}, value_);
  pieces.flush();
}

std::string Json::text() const {
  std::string out;
  write(out);
  return out;
}

bool Json::operator==(const Json& other) const { return value_ == other.value_; }

std::span<const Json> items_of(const Json& value) {
  return value.as_array() != nullptr ? *value.as_array() : std::span<const Json>();
}

std::string plain(const Json& value) {
  if (value.is_null()) return {};
  return value.as_string() != nullptr ? *value.as_string() : value.text();
}

std::vector<std::string> plain_items(const Json& value) {
  std::vector<std::string> items;
  for (const Json& item : items_of(value)) items.push_back(plain(item));
  return items;
}

void write_json_string(std::string& out, std::string_view text) {
  out += '"';
  size_t copied = 0;
  for (size_t at = plain_prefix_size(text); at < text.size();) {
    const auto byte = static_cast<unsigned char>(text[at]);
    if (byte >= 0x20 && byte < 0x80 && byte != '"' && byte != '\\') {
      ++at;
    } else if (const size_t size = byte < 0x80 ? 0 : utf8_sequence_size(text.substr(at))) {
      at += size;
    } else {
      out += text.substr(copied, at - copied);
      write_json_escape(out, byte);
      copied = ++at;
    }
  }
  out += text.substr(copied);
  out += '"';
}

}  // namespace omnigraph

#include "text/json_bytes.h"

#include <string>
#include <utility>

#include "base/limits.h"
#include "text/json_parse.h"

namespace omnigraph {
namespace {

enum class JsonTag : uint8_t { kScalar, kRaw, kArray, kObject, kVerbatimString };

Json read_json_bytes_at(ByteReader& in, size_t depth) {
  if (depth > 2 * kMaxNesting) in.fail();
  switch (in.fixed<JsonTag>()) {
    case JsonTag::kScalar:
      if (auto value = parse_json(in.sized()); value && !value->as_array() && !value->as_object()) {
        return *std::move(value);
      }
      break;
    case JsonTag::kRaw: return Json::Raw{std::string(in.sized())};
    case JsonTag::kVerbatimString: return in.sized();
    case JsonTag::kArray: {
      // Nothing is reserved, since each nested count could claim all the bytes that are left.
      Json::Array items;
      for (size_t left = in.count(); left > 0 && in.ok(); --left) {
        items.push_back(read_json_bytes_at(in, depth + 1));
      }
      return items;
    }
    case JsonTag::kObject: {
      Json::Object members;
      for (size_t left = in.count(); left > 0 && in.ok(); --left) {
        const std::string_view name = in.sized();
        members.emplace_back(name, read_json_bytes_at(in, depth + 1));
      }
      return members;
    }
  }
  in.fail();
  return {};
}

}  // namespace

void write_json_bytes(ByteWriter& out, const Json& value, StringBytes strings) {
  if (const Json::Array* items = value.as_array()) {
    out.fixed(JsonTag::kArray);
    out.varint(items->size());
    for (const Json& item : *items) write_json_bytes(out, item, strings);
  } else if (const Json::Object* members = value.as_object()) {
    out.fixed(JsonTag::kObject);
    out.varint(members->size());
    for (const auto& [name, member] : *members) {
      out.sized(name);
      write_json_bytes(out, member, strings);
    }
  } else if (value.as_string() != nullptr && strings == StringBytes::kVerbatim) {
    out.fixed(JsonTag::kVerbatimString);
    out.sized(*value.as_string());
  } else {
    out.fixed(value.as_raw() != nullptr ? JsonTag::kRaw : JsonTag::kScalar);
    out.sized(value.text());
  }
}

Json read_json_bytes(ByteReader& in) { return read_json_bytes_at(in, 0); }

}  // namespace omnigraph

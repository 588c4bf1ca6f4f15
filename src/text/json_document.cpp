#include "text/json_document.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "base/memory_budget.h"
#include "text/json_parse.h"
#include "text/json_scanner.h"
#include "text/json_values.h"

namespace omnigraph {
namespace {

// Less than kMaxNesting, so that a line, a feed or a request that carries the value can be read.
constexpr size_t kMaxDocumentNesting = 100;

// Through any number of tags. One that was kept would be lost when the value is loaded again.
const std::string* time_under_tags(const Json& json) {
  const Json::Object* members = json.as_object();
  if (members == nullptr || members->size() != 1 || members->front().first != kTimeTag) {
    return nullptr;
  }
  const Json& inner = members->front().second;
  return inner.as_string() != nullptr ? inner.as_string() : time_under_tags(inner);
}

Status write_document(std::string& out, const Json& json, size_t depth) {
  if (json.as_raw() != nullptr && !json.as_number()) {
    return write_document(out, OG_TRY(parse_json(json.as_raw()->text)), depth);
  }
  if (const std::string* time = time_under_tags(json)) {
    write_json_string(out, *time);
    return {};
  }
  const Json::Object* object = json.as_object();
  if (object == nullptr && json.as_array() == nullptr) {
    json.write(out);
    return {};
  }
  if (++depth > kMaxDocumentNesting) {
    return over_limit("nesting of a Json value", kMaxDocumentNesting, depth);
  }
  if (object == nullptr) {
    out += '[';
    for (const Json& item : items_of(json)) {
      if (&item != items_of(json).data()) out += ',';
      OG_TRY(write_document(out, item, depth));
    }
    out += ']';
    return {};
  }
  std::vector<const Json::Member*> members;
  members.reserve(object->size());
  for (const Json::Member& member : *object) members.push_back(&member);
  std::ranges::sort(members, {}, &Json::Member::first);
  out += '{';
  for (const Json::Member* member : members) {
    if (member != members.front()) out += ',';
    write_json_string(out, member->first);
    out += ':';
    OG_TRY(write_document(out, member->second, depth));
  }
  out += '}';
  return {};
}

}  // namespace

Result<Value> json_document(const Json& json) {
  std::string text;
  OG_TRY(write_document(text, json, 0));
  return text == "null" ? Value() : Value(std::move(text));
}

Result<Value> parse_json_document(std::string_view text) {
  JsonScanner scanner;
  scanner.add(text);
  MemoryReservation memory;
  OG_TRY(memory.cover(scanner.parsed_bytes()));
  return json_document(OG_TRY(parse_json(text)));
}

}  // namespace omnigraph

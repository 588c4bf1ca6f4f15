#include "text/json_parse.h"

#include <algorithm>
#include <string>
#include <vector>

#include <simdjson.h>

#include "base/limits.h"
#include "base/strings.h"

namespace omnigraph {
namespace {

namespace ondemand = simdjson::ondemand;

// Walks one document with simdjson's on-demand parser, which, unlike its DOM parser, can say where
// an error lies and can read an integer too large for 64 bits as a float.
class JsonTreeReader {
 public:
  Result<Json> read(std::string_view text) {
    // In brackets, a scalar at the top is read like any other value.
    padded_.reserve(text.size() + 2 + simdjson::SIMDJSON_PADDING);
    padded_.assign("[").append(text).append("]");
    text_size_ = text.size();
    if (const auto code =
            parser_.iterate(padded_.data(), padded_.size(), padded_.capacity()).get(document_)) {
      return fail(Reason::kInvalidInput, "invalid JSON: {}", cause_of(code));
    }
    std::optional<Json> root;
    for (auto item : OG_TRY(checked(document_.get_array()))) {
      const ondemand::value value = OG_TRY(checked(item));
      if (root) return refuse("text follows the value");
      root = OG_TRY(read_value(value, 0));
    }
    if (document_.current_location().error() == simdjson::SUCCESS) {
      return refuse("text follows the value");
    }
    if (!root) return fail(Reason::kInvalidInput, "invalid JSON: there is no value");
    return *std::move(root);
  }

 private:
  static std::string_view cause_of(simdjson::error_code code) {
    switch (code) {
      case simdjson::UTF8_ERROR: return "the text is not UTF-8";
      case simdjson::UNCLOSED_STRING: return "a string is not closed";
      case simdjson::UNESCAPED_CHARS:
        return "a string holds a control character that is not escaped";
      case simdjson::STRING_ERROR:
        return "a string holds a bad escape, or half of a surrogate pair";
      case simdjson::NUMBER_ERROR: return "a number is malformed or too large";
      default: return "a value, quote, comma, colon or bracket is missing or out of place";
    }
  }

  Failure refuse(std::string_view cause) {
    const char* location = nullptr;
    size_t offset = text_size_;
    if (document_.current_location().get(location) == simdjson::SUCCESS) {
      offset = std::clamp<ptrdiff_t>(location - padded_.data() - 1, 0, text_size_);
    }
    // The text itself is never quoted, since it may hold secrets.
    const std::string_view rest = std::string_view(padded_).substr(offset + 1);
    if (rest.starts_with("//") || rest.starts_with("/*")) cause = "JSON has no comments";
    if (rest.starts_with("```")) cause = "remove the Markdown code fence";
    if (rest.starts_with("NaN") || rest.starts_with("Infinity"))
      cause = "JSON has no NaN or Infinity";
    return fail(Reason::kInvalidInput, "invalid JSON near byte {}: {}", offset, cause);
  }

  template <typename T>
  Result<T> checked(simdjson::simdjson_result<T> result) {
    T value{};
    if (const auto code = std::move(result).get(value)) return refuse(cause_of(code));
    return value;
  }

  Result<Json> read_value(ondemand::value value, size_t depth) {
    switch (OG_TRY(checked(value.type()))) {
      case ondemand::json_type::array: return read_array(value, depth + 1);
      case ondemand::json_type::object: return read_object(value, depth + 1);
      case ondemand::json_type::string: return Json(OG_TRY(checked(value.get_string())));
      case ondemand::json_type::boolean: return Json(OG_TRY(checked(value.get_bool())));
      case ondemand::json_type::number: return read_number(value);
      case ondemand::json_type::null: break;
    }
    if (trim(value.raw_json_token()) != "null") return refuse(cause_of(simdjson::N_ATOM_ERROR));
    return Json();
  }

  Result<Json> read_number(ondemand::value value) {
    const std::string_view digits = trim(value.raw_json_token());
    if (digits == "-0") return Json::spelt_number(0, digits);
    if (int64_t number = 0; value.get_int64().get(number) == simdjson::SUCCESS) return Json(number);
    if (uint64_t number = 0; value.get_uint64().get(number) == simdjson::SUCCESS)
      return Json(number);
    return Json::spelt_number(OG_TRY(checked(value.get_double())), digits);
  }

  Result<Json> read_array(ondemand::value value, size_t depth) {
    if (depth > kMaxNesting) return over_limit("json_nesting", kMaxNesting, depth);
    Json::Array items;
    for (auto item : OG_TRY(checked(value.get_array()))) {
      const ondemand::value element = OG_TRY(checked(item));
      items.push_back(OG_TRY(read_value(element, depth)));
    }
    return Json(std::move(items));
  }

  Result<Json> read_object(ondemand::value value, size_t depth) {
    if (depth > kMaxNesting) return over_limit("json_nesting", kMaxNesting, depth);
    Json::Object members;
    // The top two levels of a request; any deeper, the spare room could add up.
    if (depth <= 2 && text_size_ <= 4 * kKiB) members.reserve(4);
    for (auto member : OG_TRY(checked(value.get_object()))) {
      ondemand::field field = OG_TRY(checked(std::move(member)));
      const std::string_view key = OG_TRY(checked(field.unescaped_key()));
      members.emplace_back(key, OG_TRY(read_value(field.value(), depth)));
    }
    OG_TRY(refuse_repeats(members));
    return Json(std::move(members));
  }

  Status refuse_repeats(const Json::Object& members) {
    names_.clear();
    for (const Json::Member& member : members) names_.emplace_back(member.first);
    std::ranges::sort(names_);
    const auto repeat = std::ranges::adjacent_find(names_);
    if (repeat == names_.end()) return {};
    return fail(Reason::kInvalidInput, "invalid JSON: the member {} is repeated",
                in_quotes(*repeat));
  }

  ondemand::parser parser_;
  ondemand::document document_;
  std::string padded_;
  size_t text_size_ = 0;
  std::vector<std::string_view> names_;
};

}  // namespace

Result<Json> parse_json(std::string_view text) {
  // Windows editors start a file with a byte order mark.
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  // A reader keeps its buffers, so only small documents go through the one that stays.
  if (text.size() > 64 * kKiB) return JsonTreeReader().read(text);
  thread_local JsonTreeReader reader;
  return reader.read(text);
}

}  // namespace omnigraph

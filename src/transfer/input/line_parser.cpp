#include "transfer/input/line_parser.h"

#include <simdjson.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "base/hash_map.h"
#include "base/limits.h"
#include "base/strings.h"
#include "blob/blob_value.h"
#include "text/input_error.h"
#include "text/json_document.h"
#include "text/json_parse.h"
#include "text/json_parts.h"
#include "text/json_values.h"

namespace omnigraph {

struct LineMembers {
  std::optional<simdjson::dom::element> type, edge, id, from, to, data, deleted, stream;
};

struct LineMemberName {
  std::string_view name;
  std::optional<simdjson::dom::element> LineMembers::* member;
};

namespace {

using simdjson::dom::element;

constexpr std::array kLineMemberNames{LineMemberName{"type", &LineMembers::type},
                                      LineMemberName{"edge", &LineMembers::edge},
                                      LineMemberName{"data", &LineMembers::data},
                                      LineMemberName{"from", &LineMembers::from},
                                      LineMemberName{"to", &LineMembers::to},
                                      LineMemberName{"id", &LineMembers::id},
                                      LineMemberName{"delete", &LineMembers::deleted},
                                      LineMemberName{"$stream", &LineMembers::stream}};
constexpr size_t kLoadMemberCount = 6;

std::string_view hint_for_bad_line(std::string_view text, bool is_flat) {
  text = trim(text);
  if (text.starts_with('[')) return "; a JSON array of rows must be the whole file";
  if (text.starts_with("//") || text.starts_with('#')) return "; JSON has no comments";
  if (text.starts_with("```")) return "; remove the Markdown code fence";
  if (!text.starts_with('{')) return is_flat ? "" : "; if this is CSV, name its type with --type";
  if (text.ends_with(',')) return "; remove the comma at the end of the line";
  if (!text.ends_with('}')) return "; the object is not whole";
  if (text.contains("NaN") || text.contains("Infinity")) return "; JSON has no NaN or Infinity";
  if (trim(text.substr(0, text.size() - 1)).ends_with(',')) {
    return "; remove the comma before the closing brace";
  }
  if (text.contains("}{") || text.contains("} {")) return "; start each object on a new line";
  return "";
}

// JavaScript writes floats up to 1e21 without a point, and simdjson takes those for integers.
std::string with_long_integers_as_floats(std::string_view text) {
  constexpr size_t kLongestSafeInteger = 18;
  std::string respelt;
  for (size_t at = 0; at < text.size();) {
    size_t end = std::min(text.size(), text.find_first_not_of("-+.eE0123456789", at));
    if (text[at] == '"') {
      for (++end; end < text.size() && text[end] != '"';) end += text[end] == '\\' ? 2 : 1;
      ++end;
    }
    const std::string_view token = text.substr(at, std::max<size_t>(1, end - at));
    respelt += token;
    at += token.size();
    if (token.size() > kLongestSafeInteger &&
        token.find_first_not_of("-0123456789") == std::string_view::npos &&
        !read_number(token, token[0] == '-' ? Scalar::kI64 : Scalar::kU64, DecimalMark::kPoint)) {
      respelt += ".0";
    }
  }
  return respelt;
}

// Whether integers are wanted, and one is written with a point or an exponent.
bool has_floats_for_integers(element found, const Type& type) {
  if (type.scalar < Scalar::kI32 || type.scalar > Scalar::kU64) return false;
  // simdjson's is_double() is true of integers too.
  const auto is_float = [](element number) {
    return number.type() == simdjson::dom::element_type::DOUBLE;
  };
  if (!found.is_array()) return is_float(found);
  const simdjson::dom::array items = found.get_array().value_unsafe();
  bool has_any = false;
  for (const element item : items) has_any |= is_float(item);
  return has_any;
}

// The id of a type with an integer key is often written as that integer.
Status read_id_member(const std::optional<element>& member, std::string_view name,
                      std::string& id) {
  if (!member) return fail(Reason::kInvalidInput, "an edge needs '{}'", name);
  if (member->is_string()) {
    id = member->get_string().value_unsafe();
  } else if (member->is_int64() || member->is_uint64()) {
    id = simdjson::minify(*member);
  } else {
    return fail(Reason::kInvalidInput, "'{}' must be a string, not {}", name,
                element_kind(*member));
  }
  return {};
}

void read_stream_members(element stream, std::vector<StreamMember>& members) {
  if (!stream.is_object()) return;
  const simdjson::dom::object given = stream.get_object().value_unsafe();
  for (const auto [name, value] : given) {
    members.push_back(
        {name, value.is_string() ? value.get_string().value_unsafe() : "", value.is_null()});
  }
}

// Old releases spelled a Date key as text, and made a composite key's id from one member.
bool is_former_id(const EntityType& type, std::span<const Value> values, std::string_view id) {
  return !type.is_edge() && std::ranges::any_of(type.key, [&](ColumnId column) {
    const size_t index = *type.index_of(column);
    const Scalar scalar = type.properties[index].type.scalar;
    const Value& value = values[index];
    if (scalar == Scalar::kString) return value.as_string() == id;
    if (scalar == Scalar::kBool) return id == (value.as_bool() ? "true" : "false");
    if (scalar != Scalar::kDate && scalar != Scalar::kDateTime) {
      return read_number(id, scalar, DecimalMark::kPoint) == value;
    }
    return read_datetime(id, DateOrder::kUnknown) ==
               value.as_int() * (scalar == Scalar::kDate ? kMillisecondsPerDay : 1) ||
           std::to_string(value.as_int()) == id;
  });
}

}  // namespace

class LineParser::Reader {
 public:
  Reader(Snapshot snapshot, LineGrammar grammar, Spellings spellings, ColumnNames flat)
      : snapshot_(std::move(snapshot)),
        grammar_(grammar),
        member_names_(kLineMemberNames.data(),
                      grammar == LineGrammar::kStream ? kLineMemberNames.size() : kLoadMemberCount),
        spellings_(spellings),
        flat_(flat) {}

  Status parse(std::string_view text, LoadLine& line) {
    line.type = nullptr;
    line.is_delete = false;
    line.stream.clear();
    line.former_id.clear();
    line.remarks = {};
    line.entity.id.clear();
    line.entity.source_id.clear();
    line.entity.target_id.clear();

    const simdjson::dom::object object = OG_TRY(parse_object(text));
    is_flat_row_ = flat_.type != nullptr && !names_its_type(object);
    if (is_flat_row_) {
      const Status read = read_flat_row(object, line);
      return read || !is_of_query(object) ? read : pass_over_query(object, line);
    }
    const LineMembers members = OG_TRY(members_of(object));
    if (members.stream) read_stream_members(*members.stream, line.stream);
    start_row(*OG_TRY(type_of(members)), line);
    if (flat_.type != nullptr && flat_.type != line.type) {
      return fail(Reason::kInvalidInput, "this row is of {}, but --type names {}", line.type->name,
                  flat_.type->name);
    }
    if (members.deleted) return read_deletion(members, line);
    OG_TRY(read_ends(members, line));
    const std::optional<element> id_in_data = OG_TRY(read_data(members.data, line));
    if (members.id && id_in_data) {
      return fail(Reason::kInvalidInput, "the line has both 'id' and 'data.id'; give one");
    }
    return settle_id(members.id ? members.id : id_in_data, id_in_data.has_value(), line);
  }

  Result<Value> parse_cell(std::string_view text, const Type& type, Remarks& remarks) {
    if (type.is(Scalar::kBlob)) return blob_from_text(snapshot_.store(), text);
    if (type.is(Scalar::kJson)) return parse_json_document(text);
    element root;
    if (parse_any_numbers(text).get(root) != simdjson::SUCCESS || !root.is_array()) {
      return fail(Reason::kInvalidInput,
                  R"(expected a JSON list such as ["a","b"] or [1,2], got {})", in_quotes(text));
    }
    if (has_floats_for_integers(root, type)) {
      return property_from_json(OG_TRY(parse_json(text)), type);
    }
    return value_of_element(root, type, spellings_.date_order, remarks);
  }

 private:
  static void start_row(const EntityType& type, LoadLine& line) {
    line.type = &type;
    line.given.assign(type.properties.size(), false);
    line.entity.values.assign(type.properties.size(), Value());
  }

  static Status read_ends(const LineMembers& members, LoadLine& line) {
    if (line.type->is_edge()) {
      OG_TRY(read_id_member(members.from, "from", line.entity.source_id));
      return read_id_member(members.to, "to", line.entity.target_id);
    }
    if (!members.from && !members.to) return {};
    return fail(Reason::kInvalidInput, "only an edge has 'from' and 'to'");
  }

  bool holds_json(const InputColumn& column) const {
    return column.role == InputColumn::Role::kProperty &&
           flat_.type->properties[column.property].type.is(Scalar::kJson);
  }

  static bool is_nested(element member) {
    return member.is_object() && !tagged_text(member, kBlobTag) && !tagged_text(member, kTimeTag);
  }

  // An object in `data` tells, unless that is a Json property. An edge may come without it.
  bool names_its_type(simdjson::dom::object object) const {
    if (const auto column = flat_.find("data"); column && holds_json(*column)) {
      std::string_view name;
      return object[flat_.type->is_edge() ? "edge" : "type"].get(name) == simdjson::SUCCESS &&
             name == flat_.type->name && members_of(object).has_value();
    }
    const InputColumn ignored{InputColumn::Role::kIgnored};
    element data;
    const bool has_data = object["data"].get(data) == simdjson::SUCCESS && is_nested(data);
    return (has_data && flat_.find("data") != ignored) ||
           (flat_.type->is_edge() && object["edge"].is_string() && !flat_.find("edge"));
  }

  Status read_flat_row(simdjson::dom::object object, LoadLine& line) {
    using enum InputColumn::Role;
    start_row(*flat_.type, line);
    LineMembers members;
    std::string_view first_name;
    for (const auto [key, member] : object) {
      auto known = flat_columns_.find(key);
      if (known == flat_columns_.end()) {
        const std::optional<InputColumn> found = flat_.find(key);
        if (!found) return Failure(flat_.unknown(key));
        known = flat_columns_.emplace(key, *found).first;
      }
      const InputColumn column = known->second;
      if (column.is_id_or_property()) {
        if (first_name.empty()) first_name = key;
        OG_TRY(check_same_prefix(key, first_name));
      }
      if (column.role != kIgnored && is_nested(member) && !holds_json(column)) {
        return fail(Reason::kInvalidInput,
                    R"({} holds an object, but a row is flat; in pandas, pass orient="records")",
                    in_quotes(key));
      }
      if (column.role == kProperty) OG_TRY(read_property(column.property, key, member, line));
      if (column.role == kProperty || column.role == kIgnored) continue;
      std::optional<element>& slot =
          column.role == kId ? members.id : (column.role == kSource ? members.from : members.to);
      if (slot) return fail(Reason::kInvalidInput, "repeated member {}", in_quotes(key));
      slot = member;
    }
    OG_TRY(read_ends(members, line));
    return settle_id(members.id, true, line, "; --ignore-column id leaves it out");
  }

  static bool is_of_query(simdjson::dom::object object) {
    return object["query_name"].is_string() && object["columns"].is_array() &&
           object["target"].is_object();
  }

  // A query's --format jsonl starts with a line about the result.
  static Status pass_over_query(simdjson::dom::object object, LoadLine& line) {
    line.type = nullptr;
    if (!object["rows"].is_array()) return {};
    return fail(
        Reason::kInvalidInput,
        "this is a query's whole result; load its member 'rows', or print it with --format jsonl");
  }

  // The parsed line has lost the digits of its numbers, so where they matter the text is read
  // again.
  Result<Value> read_value(std::string_view key, element member, const Type& type,
                           Remarks& remarks) const {
    if (type.is(Scalar::kJson) || has_floats_for_integers(member, type)) {
      const std::string_view row = is_flat_row_ ? text_ : json_member_text(text_, "data");
      const std::string_view text = json_member_text(row, key);
      if (type.is(Scalar::kJson)) return parse_json_document(text);
      if (!text.ends_with(".0")) return property_from_json(OG_TRY(parse_json(text)), type);
    }
    return value_of_element(member, type, spellings_.date_order, remarks);
  }

  Status read_property(size_t index, std::string_view key, element member, LoadLine& line) {
    const Property& property = line.type->properties[index];
    Result<Value> value = line.given[index] ? fail(Reason::kInvalidInput, "repeated member")
                                            : read_value(key, member, property.type, line.remarks);
    if (value && property.type.is(Scalar::kBlob) && !value->is_null()) {
      value = blob_from_text(snapshot_.store(), value->as_string());
    }
    if (!value) return about_property(value.error(), line.type->name, property.name);
    line.entity.values[index] = *std::move(value);
    line.given[index] = true;
    return {};
  }

  Result<simdjson::dom::object> parse_object(std::string_view text) {
    if (text.size() > kMaxLineBytes) return over_limit("line_bytes", kMaxLineBytes, text.size());
    // Files that were joined with `cat` have a byte-order mark where each began.
    if (text.starts_with("\uFEFF")) text.remove_prefix(3);
    text_ = trim(text);
    element root;
    const simdjson::error_code code = parse_any_numbers(text).get(root);
    if (code == simdjson::DEPTH_ERROR) return over_limit("nesting", kMaxNesting, kMaxNesting + 1);
    if (code != simdjson::SUCCESS) {
      const std::string_view hint = hint_for_bad_line(text, flat_.type != nullptr);
      if (hint.empty() && code != simdjson::TAPE_ERROR) {
        return fail(Reason::kInvalidInput, "invalid JSON: {}", simdjson::error_message(code));
      }
      return fail(Reason::kInvalidInput, "invalid JSON in {}{}", in_quotes(text), hint);
    }
    if (root.is_object()) return root.get_object().value_unsafe();
    return fail(Reason::kInvalidInput, "expected an object, got {}{}", element_kind(root),
                root.is_array() ? hint_for_bad_line(text, false) : "");
  }

  simdjson::simdjson_result<element> parse_any_numbers(std::string_view text) {
    simdjson::simdjson_result<element> parsed = parse_padded(text);
    if (parsed.error() != simdjson::NUMBER_ERROR) return parsed;
    return parse_padded(with_long_integers_as_floats(text));
  }

  simdjson::simdjson_result<element> parse_padded(std::string_view text) {
    padded_.assign(text).append(simdjson::SIMDJSON_PADDING, ' ');
    if (parser_.capacity() < padded_.size()) {
      const simdjson::error_code code =
          parser_.allocate(std::max(padded_.size(), 2 * parser_.capacity()), kMaxNesting + 1);
      if (code != simdjson::SUCCESS) return simdjson::error_code(code);
    }
    return parser_.parse(padded_.data(), text.size(), false);
  }

  std::string_view advice_for_flat_rows() const {
    const bool may_pass_type = grammar_ == LineGrammar::kLoad && flat_.type == nullptr;
    return may_pass_type ? "; to load flat rows, name their type with --type" : "";
  }

  Result<LineMembers> members_of(simdjson::dom::object object) const {
    LineMembers members;
    for (const auto [key, value] : object) {
      const auto known = std::ranges::find(member_names_, key, &LineMemberName::name);
      if (known == member_names_.end()) {
        if (key == kReasonColumn && grammar_ == LineGrammar::kLoad) continue;
        return fail(Reason::kInvalidInput,
                    R"(unknown member {}; a line is {{"type": …, "data": {{…}}}} or )"
                    R"({{"edge": …, "from": …, "to": …, "data": {{…}}}}{})",
                    in_quotes(key), advice_for_flat_rows());
      }
      if (members.*known->member) return fail(Reason::kInvalidInput, "repeated member '{}'", key);
      members.*known->member = value;
    }
    return members;
  }

  Result<const EntityType*> type_of(const LineMembers& members) {
    if (members.type.has_value() == members.edge.has_value()) {
      return fail(Reason::kInvalidInput, "a line needs exactly one of 'type' and 'edge'{}",
                  advice_for_flat_rows());
    }
    const bool is_edge = members.edge.has_value();
    const element member = is_edge ? *members.edge : *members.type;
    if (!member.is_string()) {
      return fail(Reason::kInvalidInput, "'{}' must be a string, not {}", is_edge ? "edge" : "type",
                  element_kind(member));
    }
    const std::string_view name = member.get_string().value_unsafe();
    StringMap<const EntityType*>& seen = is_edge ? edge_types_ : node_types_;
    if (const auto found = seen.find(name); found != seen.end()) return found->second;
    const Schema& schema = snapshot_.schema();
    const EntityType* type = is_edge ? schema.find_edge(name) : schema.find_node(name);
    if (type != nullptr) return seen.emplace(name, type).first->second;
    std::vector<std::string> known;
    for (const EntityTypePtr& other : schema.types) {
      if (other->is_edge() == is_edge) known.push_back(other->name);
    }
    return fail(Reason::kInvalidInput, "unknown {} type {}{}", is_edge ? "edge" : "node",
                in_quotes(name), did_you_mean(name, known));
  }

  static Status read_deletion(const LineMembers& members, LoadLine& line) {
    if (members.id || members.from || members.to || members.data) {
      return fail(Reason::kInvalidInput, "a line with 'delete' has no id, from, to or data");
    }
    line.is_delete = true;
    return read_id_member(members.deleted, "delete", line.entity.id);
  }

  // Returns `data.id`, unless that is a property.
  Result<std::optional<element>> read_data(const std::optional<element>& data, LoadLine& line) {
    std::optional<element> id;
    if (!data) return id;
    if (!data->is_object()) {
      return fail(Reason::kInvalidInput, "'data' must be an object, not {}", element_kind(*data));
    }
    const EntityType& type = *line.type;
    size_t next = 0;  // most files list the properties as the schema does
    const simdjson::dom::object object = data->get_object().value_unsafe();
    for (const auto [key, member] : object) {
      const bool is_next = next < type.properties.size() && type.properties[next].name == key;
      const std::optional<size_t> index = is_next ? next : type.index_of(key);
      if (index) {
        OG_TRY(read_property(*index, key, member, line));
        next = *index + 1;
      } else if (key != "id") {
        return unknown_property(type, key);
      } else if (std::exchange(id, member)) {
        return about_property(make_error(Reason::kInvalidInput, "repeated member"), type.name, key);
      }
    }
    return id;
  }

  static Failure unknown_property(const EntityType& type, std::string_view name) {
    std::vector<std::string> known;
    for (const Property& property : type.properties) known.push_back(property.name);
    return Failure(make_error(Reason::kInvalidInput, "unknown property {} of {}{}", in_quotes(name),
                              type.name, did_you_mean(name, known))
                       .with("property", name.substr(0, kMaxNameBytes)));
  }

  static Status settle_id(const std::optional<element>& member, bool is_classic, LoadLine& line,
                          std::string_view advice_for_mismatch = "") {
    const EntityType& type = *line.type;
    Entity& entity = line.entity;
    const bool is_given = member && !member->is_null();
    if (is_given) OG_TRY(read_id_member(member, "id", entity.id));
    if (type.key.empty()) {
      if (is_given && entity.id.empty()) return fail(Reason::kInvalidInput, "'id' is empty");
      return {};
    }
    std::string derived = OG_TRY(id_from_key(type, entity));
    if (is_given && entity.id != derived) {
      if (!is_classic || !is_former_id(type, entity.values, entity.id)) {
        return fail(Reason::kInvalidInput, "id {} does not match {}, which {}'s @key gives{}",
                    in_quotes(entity.id), in_quotes(derived), type.name, advice_for_mismatch);
      }
      line.former_id = entity.id;
    }
    entity.id = std::move(derived);
    return {};
  }

  Snapshot snapshot_;
  LineGrammar grammar_;
  std::span<const LineMemberName> member_names_;
  Spellings spellings_;
  ColumnNames flat_;
  StringMap<InputColumn> flat_columns_;
  simdjson::dom::parser parser_;
  std::string padded_;
  std::string_view text_;  // of the line that is being parsed
  bool is_flat_row_ = false;
  StringMap<const EntityType*> node_types_;
  StringMap<const EntityType*> edge_types_;
};

Result<std::string> id_from_key(const EntityType& type, const Entity& entity) {
  for (const ColumnId column : type.key) {
    const std::optional<size_t> index = type.index_of(column);
    if (!index || !entity.values[*index].is_null()) continue;
    return about_property(make_error(Reason::kConstraintViolation, "missing required @key value"),
                          type.name, type.properties[*index].name);
  }
  return derive_id(type, entity.values, entity.source_id, entity.target_id);
}

LineParser::LineParser(const Snapshot& snapshot, LineGrammar grammar, Spellings spellings,
                       ColumnNames flat)
    : reader_(std::make_unique<Reader>(snapshot, grammar, spellings, flat)) {}
LineParser::LineParser(LineParser&& other) noexcept = default;
LineParser::~LineParser() = default;

Status LineParser::parse(std::string_view text, LoadLine& line) {
  return reader_->parse(text, line);
}

Result<Value> LineParser::parse_cell(std::string_view text, const Type& type, Remarks& remarks) {
  return reader_->parse_cell(text, type, remarks);
}

}  // namespace omnigraph

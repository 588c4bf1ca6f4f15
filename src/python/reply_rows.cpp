#include "python/reply_rows.h"

#include <bit>
#include <charconv>
#include <cstdlib>
#include <optional>
#include <string>
#include <utility>

#include "base/limits.h"
#include "db/arrow_rows.h"
#include "text/json_parse.h"
#include "value/calendar.h"

namespace omnigraph::python {
namespace {

Failure mistyped_reply() {
  return fail(Reason::kInternal, "a reply's rows do not have the types that it declares");
}

Result<Type> type_named(std::string_view name) {
  constexpr std::string_view kVector = "Vector(";
  if (const std::optional<Scalar> scalar = scalar_named(name)) return Type{.scalar = *scalar};
  if (!name.starts_with(kVector)) return mistyped_reply();
  Type vector{.scalar = Scalar::kF32, .shape = Shape::kVector};
  std::from_chars(name.data() + kVector.size(), name.data() + name.size(), vector.dimensions);
  return vector;
}

Result<ArrowField> declared_field(const std::string& name, const Json& type) {
  if (const std::string* spelling = type.as_string()) {
    const QueryResult one_column{.columns = {{name, OG_TRY(type_named(*spelling))}}};
    return arrow_schema_of(one_column).children.front();
  }
  ArrowField field{name, type.as_array() != nullptr ? ArrowKind::kList : ArrowKind::kStruct};
  for (const Json& item : items_of(type))
    field.children.push_back(OG_TRY(declared_field("item", item)));
  if (const Json::Object* members = type.as_object()) {
    for (const auto& [member, its_type] : *members) {
      field.children.push_back(OG_TRY(declared_field(member, its_type)));
    }
  }
  if (!field.is_valid()) return mistyped_reply();
  return field;
}

// A value of a fixed width, in the low bytes.
Result<int64_t> bits_of_cell(const ArrowField& field, const Json& cell) {
  if (field.kind == ArrowKind::kDate) return parse_date(plain(cell));
  if (field.kind == ArrowKind::kTimestamp) return parse_datetime(plain(cell));
  if (field.kind == ArrowKind::kFloat) {
    // NaN and the infinities are text.
    const double real = cell.as_string() != nullptr
                            ? std::strtod(cell.as_string()->c_str(), nullptr)
                            : cell.as_number().value_or(0);
    return field.width == 8 ? std::bit_cast<int64_t>(real)
                            : std::bit_cast<int32_t>(static_cast<float>(real));
  }
  if (const auto truth = cell.as_bool()) return *truth ? 1 : 0;
  if (const auto number = cell.as_int()) return *number;
  if (const auto number = cell.as_uint()) return static_cast<int64_t>(*number);
  return mistyped_reply();
}

Status append_cell(const ArrowField& field, const Json& given, ArrowColumn& out) {
  const Json::Object* members = given.as_object();
  const bool is_tagged =
      field.kind != ArrowKind::kStruct && members != nullptr && members->size() == 1;
  const Json& cell = is_tagged ? members->front().second : given;
  if (cell.is_null()) {
    out.append_null(field);
    return {};
  }
  if (field.has_bytes()) {
    const std::string* text = cell.as_string();
    if (text == nullptr) return mistyped_reply();
    const size_t bytes = out.values.size() + text->size();
    if (bytes > INT32_MAX) return over_limit("bytes of one batch of a column", INT32_MAX, bytes);
    out.append_bytes(*text);
    return {};
  }
  if (field.has_fixed_width()) {
    const int64_t bits = OG_TRY(bits_of_cell(field, cell));
    out.values.append(reinterpret_cast<const char*>(&bits), field.width);
  } else if (field.has_items()) {
    if (!field.has_offsets() && items_of(cell).size() != field.width) return mistyped_reply();
    for (const Json& item : items_of(cell))
      OG_TRY(append_cell(field.children[0], item, out.children[0]));
    if (field.has_offsets()) out.offsets.push_back(static_cast<int32_t>(out.children[0].length));
  } else {
    for (size_t index = 0; index < field.children.size(); ++index) {
      const ArrowField& member = field.children[index];
      OG_TRY(append_cell(member, cell[member.name], out.children[index]));
    }
  }
  out.add_rows(1);
  return {};
}

}  // namespace

Result<std::shared_ptr<Rows>> rows_of_reply(std::string_view reply) {
  const Json result = OG_TRY(parse_json(reply));
  ArrowField schema = OG_TRY(declared_field("", result["row_type"]));
  if (schema.kind != ArrowKind::kStruct) return mistyped_reply();
  ArrowColumn batch(schema);
  for (const Json& row : items_of(result["rows"])) OG_TRY(append_cell(schema, row, batch));
  return std::make_shared<Rows>(std::move(schema), std::move(batch));
}

}  // namespace omnigraph::python

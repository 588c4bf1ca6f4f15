#include "text/json_values.h"

#include <simdjson.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/hash_map.h"
#include "base/memory_budget.h"
#include "base/strings.h"
#include "text/json_document.h"
#include "value/calendar.h"

namespace omnigraph {
namespace {

// Gives a simdjson element the interface of Json, so that one reader serves both.
class ElementAsJson {
 public:
  ElementAsJson(simdjson::dom::element element) : element_(element) {}

  bool is_null() const { return element_.is_null(); }
  std::optional<bool> as_bool() const { return as<bool>(); }
  std::optional<int64_t> as_int() const { return as<int64_t>(); }
  std::optional<uint64_t> as_uint() const { return as<uint64_t>(); }
  std::optional<double> as_number() const { return as<double>(); }
  std::optional<std::string_view> as_string() const { return as<std::string_view>(); }
  std::optional<simdjson::dom::array> as_array() const { return as<simdjson::dom::array>(); }
  std::string_view kind_name() const { return element_kind(element_); }
  std::string text() const { return simdjson::minify(element_); }
  simdjson::dom::element element() const { return element_; }

 private:
  template <typename Wanted>
  std::optional<Wanted> as() const {
    Wanted value{};
    if (element_.get(value) != simdjson::SUCCESS) return std::nullopt;
    return value;
  }

  simdjson::dom::element element_;
};

std::optional<std::string_view> text_under(const ElementAsJson& found, std::string_view tag) {
  return tagged_text(found.element(), tag);
}

std::optional<std::string_view> text_under(const Json& found, std::string_view tag) {
  return tagged_text(found, tag);
}

// Without its sign, its point, its exponent, and the zeros at either end.
std::string significant_digits(std::string number) {
  number.erase(std::min(number.size(), number.find_first_of("eE")));
  std::erase_if(number, [](char sign) { return sign == '-' || sign == '.'; });
  number.erase(number.find_last_not_of('0') + 1);
  return number.erase(0, number.find_first_not_of('0'));
}

template <typename Node>
class JsonValueReader {
 public:
  JsonValueReader(DateOrder date_order, Remarks& remarks)
      : date_order_(date_order), remarks_(remarks) {}

  Result<Value> read(const Node& found, const Type& type) {
    if (found.is_null()) return Value();
    if (type.shape == Shape::kScalar) return read_scalar(found, type.scalar);
    const auto items = found.as_array();
    if (!items) return unexpected(found, "an array for " + type.text());
    return type.is_vector() ? read_vector(*items, type.dimensions) : read_list(*items, type.scalar);
  }

 private:
  static Failure unexpected(const Node& found, std::string_view expected) {
    if (text_under(found, kBlobTag)) {
      return fail(Reason::kInvalidInput, "expected {}, got bytes", expected);
    }
    if (const auto time = text_under(found, kTimeTag)) {
      return fail(Reason::kInvalidInput, "expected {}, got a {}: {}", expected,
                  time->contains('P') ? "duration" : "date or time", in_quotes(*time));
    }
    const auto text = found.as_string();
    if (!text && !found.as_number() && !found.as_bool()) {
      return fail(Reason::kInvalidInput, "expected {}, got {}", expected, found.kind_name());
    }
    return fail(Reason::kInvalidInput, "expected {}, got {}: {}", expected, found.kind_name(),
                text ? in_quotes(*text) : found.text());
  }

  static Failure in_item(const Error& error, size_t index) {
    return Failure(error.within(fmt::format("item {}", index)));
  }

  // As a double, 1.00000000000000000001 is whole.
  static bool has_lost_fraction(const Node& found, int64_t whole) {
    return std::same_as<Node, Json> &&
           significant_digits(found.text()) != significant_digits(std::to_string(whole));
  }

  static Result<Value> read_integer(const Node& found, Scalar scalar) {
    // Data frames write 12.0 for the integers of a column with a gap. Larger floats may be rounded.
    constexpr double kExactBelow = 9007199254740992.0;
    if (scalar == Scalar::kU64) {
      if (const auto number = found.as_uint()) return Value(*number);
    }
    std::optional<int64_t> number = found.as_int();
    if (!number) {
      const auto text = found.as_string();
      if (text && text->find_first_not_of("-0123456789") == std::string_view::npos) {
        return read_number(*text, scalar, DecimalMark::kPoint);
      }
      const auto real = found.as_number();
      if (!real) return unexpected(found, scalar_name(scalar));
      if (*real != std::trunc(*real) || std::abs(*real) >= kExactBelow ||
          has_lost_fraction(found, static_cast<int64_t>(*real))) {
        return unexpected(found, fmt::format("an integer in {}'s range", scalar_name(scalar)));
      }
      number = static_cast<int64_t>(*real);
    }
    if (!integer_fits(*number, scalar)) {
      return fail(Reason::kInvalidInput, "{} is out of range for {}", *number, scalar_name(scalar));
    }
    return scalar == Scalar::kU64 ? Value(static_cast<uint64_t>(*number)) : Value(*number);
  }

  static Result<double> read_float(const Node& found, Scalar scalar) {
    const auto number = found.as_number();
    if (!number) return unexpected(found, scalar_name(scalar));
    const double held = scalar == Scalar::kF32 ? static_cast<float>(*number) : *number;
    if (std::isfinite(held)) return held;
    return fail(Reason::kInvalidInput, "{} is out of range for {}", *number, scalar_name(scalar));
  }

  Result<int64_t> read_moment(const Node& found, Scalar scalar) {
    const bool is_date = scalar == Scalar::kDate;
    std::optional<std::string_view> text = text_under(found, kTimeTag);
    if (const auto bare = found.as_string()) text = *bare;
    if (text) {
      return is_date ? read_date(*text, date_order_) : read_datetime(*text, date_order_, &remarks_);
    }
    if (const auto count = found.as_int()) return read_count_since_1970(*count, scalar, remarks_);
    const Failure cause = unexpected(
        found, is_date ? "a date or a count of days" : "a time or a count of milliseconds");
    return Failure(cause.error().within(fmt::format("invalid {} value", scalar_name(scalar))));
  }

  Result<Value> read_scalar(const Node& found, Scalar scalar) {
    switch (scalar) {
      case Scalar::kBlob:
        if (const auto text = text_under(found, kBlobTag)) return Value(*text);
        [[fallthrough]];
      case Scalar::kString:
        if (const auto text = found.as_string()) return Value(std::string_view(*text));
        break;
      case Scalar::kBool:
        if (const auto truth = found.as_bool()) return Value(*truth);
        break;
      case Scalar::kI32:
      case Scalar::kI64:
      case Scalar::kU32:
      case Scalar::kU64: return read_integer(found, scalar);
      case Scalar::kF32:
      case Scalar::kF64: return Value(OG_TRY(read_float(found, scalar)));
      case Scalar::kDate:
      case Scalar::kDateTime: return Value(OG_TRY(read_moment(found, scalar)));
      case Scalar::kJson:
        // An element has lost the digits of its numbers, so its reader goes back to the text.
        if constexpr (std::same_as<Node, Json>) return json_document(found);
        break;
      default: break;
    }
    return unexpected(found, scalar_name(scalar));
  }

  template <typename Items>
  Result<Value> read_list(const Items& items, Scalar scalar) {
    Value::List list;
    for (const auto& each : items) {
      const Node& item = each;
      // Omnigraph stores and exports null items.
      Result<Value> value = item.is_null() ? Value() : read_scalar(item, scalar);
      if (!value) return in_item(value.error(), list.size());
      list.push_back(*std::move(value));
    }
    return Value(std::move(list));
  }

  template <typename Items>
  static Result<Value> read_vector(const Items& items, uint32_t dimensions) {
    if (items.size() != dimensions) {
      return fail(Reason::kInvalidInput, "expected a vector of dimension {}, got {} numbers",
                  dimensions, items.size());
    }
    Value::Vector vector;
    vector.reserve(dimensions);
    for (const auto& item : items) {
      const Result<double> number = read_float(item, Scalar::kF32);
      if (!number) return in_item(number.error(), vector.size());
      vector.push_back(static_cast<float>(*number));
    }
    return Value(std::move(vector));
  }

  DateOrder date_order_;
  Remarks& remarks_;
};

// Reads the objects of a parameter, each into the list of its fields' values.
class ObjectReader {
 public:
  explicit ObjectReader(const std::vector<TypeField>& fields) : fields_(fields) {}

  Result<Value> read(const Json& json) {
    const Json::Object* members = json.as_object();
    if (members == nullptr) {
      return fail(Reason::kInvalidInput, "expected an object, got {}", json.kind_name());
    }
    Value::List values(fields_.size());
    size_t next = 0;
    for (const auto& [name, member] : *members) {
      // Most callers give the fields as they are declared.
      const bool is_next = next < fields_.size() && fields_[next].name == name;
      const size_t place = is_next ? next : OG_TRY(place_of(name));
      Result<Value> value = value_from_json(member, fields_[place].type);
      if (!value) return Failure(value.error().within(fmt::format("field '{}'", name)));
      values[place] = *std::move(value);
      next = place + 1;
    }
    for (size_t place = 0; place < fields_.size(); ++place) {
      const auto& [name, type] = fields_[place];
      if (type.nullable || !values[place].is_null()) continue;
      return fail(Reason::kInvalidInput, "field '{}': expected {}, {}", name, type.text(),
                  json.find(name) != nullptr ? "got null" : "but it is missing");
    }
    return Value(std::move(values));
  }

 private:
  Result<size_t> place_of(std::string_view name) {
    for (size_t place = places_.size(); place < fields_.size(); ++place) {
      places_.emplace(fields_[place].name, place);
    }
    if (const auto found = places_.find(name); found != places_.end()) return found->second;
    std::vector<std::string> known;
    known.reserve(fields_.size());
    for (const TypeField& field : fields_) known.push_back(field.name);
    return fail(Reason::kInvalidInput, "unknown field {}{}", in_quotes(name),
                did_you_mean(name, known));
  }

  const std::vector<TypeField>& fields_;
  HashMap<std::string_view, size_t> places_;
};

Result<Value> objects_from_json(const Json& json, const Type& type) {
  ObjectReader reader(type.fields);
  if (!type.is_list()) return reader.read(json);
  const Json::Array* items = json.as_array();
  if (items == nullptr) {
    return fail(Reason::kInvalidInput, "expected an array of objects, got {}", json.kind_name());
  }
  // An object of two bytes has a value for every field.
  MemoryReservation memory;
  OG_TRY(memory.cover(items->size() * type.fields.size() * sizeof(Value)));
  Value::List objects;
  objects.reserve(items->size());
  for (const Json& item : *items) {
    Result<Value> object = reader.read(item);
    if (!object) return Failure(object.error().within(fmt::format("item {}", objects.size())));
    objects.push_back(*std::move(object));
  }
  return Value(std::move(objects));
}

}  // namespace

Result<Value> property_from_json(const Json& json, const Type& type) {
  Remarks unreported;
  return JsonValueReader<Json>(DateOrder::kUnknown, unreported).read(json, type);
}

Result<Value> value_from_json(const Json& json, const Type& type) {
  if (type.scalar == Scalar::kObject && !json.is_null()) return objects_from_json(json, type);
  Value value = OG_TRY(property_from_json(json, type));
  if (value.kind() != Value::Kind::kList) return value;
  const Value::List& items = value.as_list();
  const auto null = std::ranges::find_if(items, &Value::is_null);
  if (null == items.end()) return value;
  return fail(Reason::kInvalidInput, "item {}: expected {}, got null", null - items.begin(),
              scalar_name(type.scalar));
}

Result<Value> value_of_element(simdjson::dom::element found, const Type& type, DateOrder date_order,
                               Remarks& remarks) {
  return JsonValueReader<ElementAsJson>(date_order, remarks).read(found, type);
}

std::optional<std::string_view> tagged_text(simdjson::dom::element found, std::string_view tag) {
  simdjson::dom::object members;
  std::string_view text;
  if (found.get(members) != simdjson::SUCCESS || members.size() != 1 ||
      members[tag].get(text) != simdjson::SUCCESS) {
    return std::nullopt;
  }
  return text;
}

std::optional<std::string_view> tagged_text(const Json& found, std::string_view tag) {
  const Json::Object* members = found.as_object();
  if (members == nullptr || members->size() != 1) return std::nullopt;
  const std::string* text = found[tag].as_string();
  return text != nullptr ? std::optional<std::string_view>(*text) : std::nullopt;
}

std::string_view element_kind(simdjson::dom::element found) {
  if (found.is_null()) return "null";
  if (found.is_bool()) return "a Boolean";
  if (found.is_number()) return "a number";
  if (found.is_string()) return "a string";
  return found.is_array() ? "an array" : "an object";
}

}  // namespace omnigraph

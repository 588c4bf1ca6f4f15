#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace omnigraph {

// A JSON value for requests, results and error details. Objects keep their insertion order.
// Result rows need exact number spellings and speed, so they are encoded once and held as Raw.
// Parsing is in json_parse.h.
class Json {
 public:
  using Array = std::vector<Json>;
  using Member = std::pair<std::string, Json>;
  using Object = std::vector<Member>;
  struct Raw {
    std::string text;
    bool operator==(const Raw&) const = default;
  };

  Json();
  Json(std::nullptr_t);
  Json(bool value);
  Json(double value);
  Json(const char* value);
  Json(std::string_view value);
  Json(std::string value);
  Json(Array value);
  Json(Object value);
  Json(Raw value);
  template <std::signed_integral T>
  Json(T value) : Json(from_int(value)) {}
  template <std::unsigned_integral T>
  Json(T value) : Json(from_uint(value)) {}
  template <typename T>
  Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json()) {}

  // Out of line, so that the variant's machinery is compiled once.
  Json(const Json& other);
  Json(Json&& other) noexcept;
  Json& operator=(const Json& other);
  Json& operator=(Json&& other) noexcept;
  ~Json();

  // A number that is written again just as `digits` spells it.
  static Json spelt_number(double value, std::string_view digits);
  static Json object(std::initializer_list<Member> members = {});
  static Json array(std::initializer_list<Json> items = {});

  bool is_null() const;
  // Each is null, or empty, unless the value is of that kind.
  std::optional<bool> as_bool() const;
  std::optional<int64_t> as_int() const;    // an integer that fits
  std::optional<uint64_t> as_uint() const;  // an integer that is not negative
  std::optional<double> as_number() const;  // any number
  const std::string* as_string() const;
  const Array* as_array() const;
  const Object* as_object() const;
  const Raw* as_raw() const;

  // The member `key`; null if there is none or this is not an object.
  const Json* find(std::string_view key) const;
  // The member `key`, or a JSON null.
  const Json& operator[](std::string_view key) const;
  // Replaces or appends a member, in time linear in their number. A null becomes an object first.
  Json& set(std::string_view key, Json value);
  void erase(std::string_view key);
  // Appends an item. A null becomes an array first.
  Json& push(Json value);

  // "null", "a Boolean", "a number", "a string", "an array" or "an object", for messages.
  std::string_view kind_name() const;

  void write(std::string& out) const;
  std::string text() const;

  bool operator==(const Json& other) const;

 private:
  friend struct JsonWriter;

  // The digits are held in place, since a vector has thousands of them. A number whose digits do
  // not fit is Raw.
  struct Real {
    double value = 0;
    uint8_t size = 0;  // 0 if it has no spelling of its own
    std::array<char, 23> digits{};
    bool operator==(const Real& other) const { return value == other.value; }
  };

  static Json from_int(int64_t value);
  static Json from_uint(uint64_t value);

  // uint64_t holds only what int64_t cannot.
  std::variant<std::monostate, bool, int64_t, uint64_t, Real, std::string, Array, Object, Raw>
      value_;
};

// The items of an array; none for anything else.
std::span<const Json> items_of(const Json& value);
// A string as it is, nothing for null, anything else as JSON.
std::string plain(const Json& value);
std::vector<std::string> plain_items(const Json& value);

// Appends `text` in quotes, escaped. Bytes that are not UTF-8 become U+FFFD.
void write_json_string(std::string& out, std::string_view text);

}  // namespace omnigraph

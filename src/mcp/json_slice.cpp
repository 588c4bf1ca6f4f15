#include "mcp/json_slice.h"

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "api/json_text.h"
#include "base/error.h"
#include "base/limits.h"
#include "base/utf8.h"

namespace omnigraph {
namespace {

// These keep the way to a cut short. A value that is past one of them is cut as its JSON text.
constexpr size_t kDeepestCut = 10;
constexpr size_t kLongestCutNameBytes = 128;

// For the members that an object repeats. It halves with each level, which bounds their sum.
constexpr size_t kRepeatedBytesAtTop = 8 * kKiB;

size_t quoted_bytes(std::string_view text) {
  std::string quoted;
  write_json_string(quoted, text);
  return quoted.size();
}

bool can_keep_shape(const Json& value, size_t depth) {
  if (value.as_string() != nullptr) return true;
  if (depth >= kDeepestCut) return false;
  const Json::Object* members = value.as_object();
  if (members == nullptr) return value.as_array() != nullptr;
  return std::ranges::all_of(*members, [](const Json::Member& member) {
    return quoted_bytes(member.first) <= kLongestCutNameBytes;
  });
}

class Slicer {
 public:
  explicit Slicer(size_t bytes) : bytes_(bytes), room_(bytes) {}

  JsonSlice slice(const Json& value, std::span<const size_t> start) && {
    slice_.value = take(value, start, 0);
    std::ranges::reverse(slice_.next);
    std::ranges::reverse(slice_.cut);
    return std::move(slice_);
  }

 private:
  struct Child {
    const std::string* name;  // null in an array
    const Json* value;

    size_t label_bytes() const { return name != nullptr ? quoted_bytes(*name) + 2 : 1; }
    size_t bytes() const { return label_bytes() + value->text().size(); }
  };

  void spend(size_t bytes) { room_ -= std::min(room_, bytes); }

  Json take(const Json& given, std::span<const size_t> start, size_t depth) {
    spend(2);  // brackets or quotes
    const size_t first = start.empty() ? 0 : start.front();
    const Json value = open_raw(given, 1);
    if (!can_keep_shape(value, depth)) {
      Json text = take_text(given.text(), first);
      slice_.cut_is_json_text = !slice_.next.empty();
      return text;
    }
    if (const std::string* text = value.as_string()) return take_text(*text, first);

    Json::Object members;
    Json::Array items;
    const std::vector<Child> children = children_to_cut(value, depth, members);
    for (size_t index = first; index < children.size() && slice_.next.empty(); ++index) {
      const Child& child = children[index];
      const auto within = index == first && !start.empty() ? start.subspan(1) : start.first(0);
      std::optional<Json> part = take_child(child, within, depth + 1);
      if (!part || !slice_.next.empty()) slice_.next.push_back(index);
      if (!part) break;
      if (!slice_.next.empty()) slice_.cut.push_back(child.name ? Json(*child.name) : Json(index));
      if (child.name != nullptr) {
        members.emplace_back(*child.name, *std::move(part));
      } else {
        items.push_back(*std::move(part));
      }
    }
    return value.as_object() != nullptr ? Json(std::move(members)) : Json(std::move(items));
  }

  // The other members go into `repeated`.
  std::vector<Child> children_to_cut(const Json& value, size_t depth, Json::Object& repeated) {
    std::vector<Child> children;
    for (const Json& item : items_of(value)) children.push_back({nullptr, &item});
    if (value.as_object() == nullptr) return children;
    size_t allowance = kRepeatedBytesAtTop >> depth;
    const size_t longest = allowance / 4;
    for (const auto& [name, member] : *value.as_object()) {
      const Child child{&name, &member};
      if (const size_t bytes = child.bytes(); bytes <= std::min(longest, allowance)) {
        repeated.emplace_back(name, member);
        allowance -= bytes;
        spend(bytes);
      } else {
        children.push_back(child);
      }
    }
    return children;
  }

  // Nothing if the child is left to the next slice.
  std::optional<Json> take_child(const Child& child, std::span<const size_t> within, size_t depth) {
    if (within.empty()) {
      const size_t bytes = child.bytes();
      if (bytes <= room_) {
        spend(bytes);
        has_taken_any_ = true;
        return *child.value;
      }
      if (has_taken_any_ && (bytes <= bytes_ || room_ < bytes_ / 2)) return std::nullopt;
    }
    spend(child.label_bytes());
    return take(*child.value, within, depth);
  }

  Json take_text(std::string_view text, size_t first) {
    first = std::min(first, text.size());
    size_t end = first;
    while (end < text.size()) {
      const size_t size = std::max<size_t>(utf8_sequence_size(text.substr(end)), 1);
      const size_t bytes = quoted_bytes(text.substr(end, size)) - 2;
      if (bytes > room_) {
        slice_.next.push_back(end);
        break;
      }
      spend(bytes);
      end += size;
    }
    has_taken_any_ = true;
    return text.substr(first, end - first);
  }

  const size_t bytes_;
  size_t room_;
  bool has_taken_any_ = false;
  JsonSlice slice_;  // `next` and `cut` are built from the inside out
};

}  // namespace

JsonSlice slice_json(const Json& value, std::span<const size_t> start, size_t bytes) {
  OG_ASSERT(bytes >= 3 * kRepeatedBytesAtTop);
  return Slicer(bytes).slice(value, start);
}

}  // namespace omnigraph

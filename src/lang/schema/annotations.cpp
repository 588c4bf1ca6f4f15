#include "lang/schema/annotations.h"

#include <algorithm>
#include <array>
#include <vector>

#include <fmt/format.h>

#include "lang/source/near_miss.h"

namespace omnigraph {
namespace {

constexpr std::array kAnnotationNames =
    std::to_array<std::string_view>({"key", "unique", "index", "description", "instruction",
                                     "embed", "rename_from", "key_order", "convert_from"});

}  // namespace

std::vector<PropertyId> texts_behind(const EntityType& type, size_t place) {
  std::vector<PropertyId> texts;
  if (const auto text = type.embedded_text_of(place)) texts.push_back(type.properties[*text].id);
  for (const Annotation& annotation : type.properties[place].annotations) {
    if (annotation.name != kFormerText || annotation.argument.kind() != Value::Kind::kUInt)
      continue;
    texts.push_back(PropertyId{annotation.argument.as_uint()});
  }
  return texts;
}

bool is_known_annotation(std::string_view name) {
  return name == kFormerText || std::ranges::find(kAnnotationNames, name) != kAnnotationNames.end();
}

std::optional<std::string> annotation_fix(std::string_view name) {
  if (is_known_annotation(name)) return std::nullopt;
  if (name == "range") return "write @range(property, 0..9) in the body of the type";
  if (name == "check") return R"(write @check(property, "pattern") in the body of the type)";
  if (name == "default") return "it was stored as metadata, so apply the schema again to use it";
  std::vector<std::string> known = {"range", "check", "card", "default"};
  for (const std::string_view each : kAnnotationNames) known.emplace_back(each);
  const std::optional<std::string> meant = near_miss_of(name, known);
  return meant ? std::optional(fmt::format("did you mean '@{}'?", *meant)) : std::nullopt;
}

}  // namespace omnigraph

#include "lang/migration/former_texts.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "lang/migration/conversion.h"
#include "lang/schema/annotations.h"

namespace omnigraph {

bool note_former_texts(EntityType& type, const EntityType& earlier) {
  bool has_noted = false;
  for (size_t old_place = 0; old_place < earlier.properties.size(); ++old_place) {
    const Property& before = earlier.properties[old_place];
    for (const PropertyId text : texts_behind(earlier, old_place)) {
      const std::optional<size_t> place = type.index_of(before.id);
      if (!place || std::ranges::count(texts_behind(type, *place), text) > 0) continue;
      Property& vector = type.properties[*place];
      const std::optional<ConversionRoute> route = route_between(before, vector);
      if (!route || route->clears_values()) continue;
      vector.annotations.push_back({std::string(kFormerText), Value(std::to_underlying(text)), {}});
      has_noted = true;
    }
  }
  return has_noted;
}

SchemaPtr with_former_texts(const SchemaPtr& schema, const Schema& earlier) {
  const auto has_texts = [](const Property& property) {
    return property.annotation("embed") != nullptr || property.annotation(kFormerText) != nullptr;
  };
  std::shared_ptr<Schema> noted;
  for (const EntityTypePtr& before : earlier.types) {
    if (std::ranges::none_of(before->properties, has_texts)) continue;
    const auto own = std::ranges::find(schema->types, before->id, &EntityType::id);
    if (own == schema->types.end()) continue;
    auto type = std::make_shared<EntityType>(**own);
    if (!note_former_texts(*type, *before)) continue;
    if (!noted) noted = std::make_shared<Schema>(*schema);
    noted->types[static_cast<size_t>(own - schema->types.begin())] = std::move(type);
  }
  if (!noted) return schema;
  noted->format = std::max(noted->format, format_of_declarations(*noted));
  return noted;
}

}  // namespace omnigraph

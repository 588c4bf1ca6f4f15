#pragma once

#include <concepts>
#include <cstddef>
#include <optional>
#include <vector>

#include "lang/schema/schema.h"

namespace omnigraph {

// For an @embed vector that a write does not give: the place of its text, if the write gives that.
// The vector is not kept if the text changes, since it would go on matching the old text.
std::optional<size_t> given_text_of_kept_vector(const EntityType& type, size_t place,
                                                const std::predicate<size_t> auto& is_given) {
  const std::optional<size_t> text = type.embedded_text_of(place);
  return text && is_given(*text) && !is_given(place) ? text : std::nullopt;
}

// The one rule of every upsert and patch: completes `values`, of which a write gave only some, from
// the row that it meets. A Cell is a Value or a view of one, and is null by default.
template <std::regular Cell>
void keep_values_not_given(const EntityType& type, const std::vector<Cell>& old_values,
                           std::vector<Cell>& values, const std::predicate<size_t> auto& is_given) {
  for (size_t place = 0; place < values.size(); ++place) {
    if (is_given(place)) continue;
    const std::optional<size_t> text = given_text_of_kept_vector(type, place, is_given);
    const bool is_stale = text && values[*text] != old_values[*text];
    values[place] = is_stale ? Cell() : old_values[place];
  }
}

}  // namespace omnigraph

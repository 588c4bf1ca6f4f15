#pragma once

#include "lang/schema/schema.h"

// Carries kFormerText (lang/schema/annotations.h) along with the values of vectors.
namespace omnigraph {

// For a type that takes over the rows of `earlier`. Returns whether it has noted anything.
bool note_former_texts(EntityType& type, const EntityType& earlier);
// The same for each type of a schema. Itself if there is nothing to note.
SchemaPtr with_former_texts(const SchemaPtr& schema, const Schema& earlier);

}  // namespace omnigraph

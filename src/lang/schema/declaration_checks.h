#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "lang/schema/declarations.h"

namespace omnigraph::syntax {

// Checks what must hold of a declaration whatever else the schema has.
Status check_declaration(const Source& source, const TypeDeclaration& type);
// For a property of an edge type, its own or an interface's.
Status check_not_an_endpoint(const Source& source, const std::string& name, Span span);

Failure refuse_schema(const Source& source, Span span, std::string expected, std::string fix = {});
// Whether it is key, unique or index, which are both annotations and constraints.
bool is_constraint_word(std::string_view name);

}  // namespace omnigraph::syntax

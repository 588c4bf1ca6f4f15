#pragma once

#include <vector>

#include "base/environment.h"
#include "base/error.h"
#include "lang/schema/declarations.h"

// Resolves the names in the body of one declaration, which has passed check_declaration().
namespace omnigraph::syntax {

// Gives a node or edge type its properties, constraints and annotations, from its declaration and
// the interfaces that it implements. Its name and kind must be set.
Status build_type_body(const Source& source, Environment& environment,
                       const TypeDeclaration& declared,
                       const std::vector<const TypeDeclaration*>& interfaces, EntityType& type);
Result<Interface> build_interface(const Source& source, const TypeDeclaration& declared);

}  // namespace omnigraph::syntax

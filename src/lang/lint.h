#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "lang/ir/ir.h"
#include "lang/schema/schema.h"

namespace omnigraph {

using TypeNames = std::set<std::pair<EntityKind, std::string>>;

struct LintedQuery {
  std::string name;
  bool is_mutation = false;
  Result<ir::QueryPtr> compiled;
  // The types that it may read and write.
  TypeNames reads;
  TypeNames writes;
  std::vector<std::string> warnings;
};

// A warning about the schema, or about the queries together.
struct LintFinding {
  std::string_view code;  // static text: "L201"
  std::string message;
  std::string type_name;
  std::string property;  // empty if it is about the type
  std::vector<std::string> query_names;
};

struct LintReport {
  size_t error_count() const;
  size_t warning_count() const;

  std::optional<Error> syntax_error;  // with which there is nothing else
  std::vector<LintedQuery> queries;
  std::vector<LintFinding> findings;
};

// Checks every query of a file.
LintReport lint_queries(std::string_view source, std::string_view file, const SchemaPtr& schema);

}  // namespace omnigraph

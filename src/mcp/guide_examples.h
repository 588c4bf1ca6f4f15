#pragma once

#include <string>

#include "base/json.h"
#include "lang/schema/schema.h"

// Tool calls that show GQ on a graph's own types. Each is {about, tool, arguments}. One for which
// the schema has no suitable type is left out.
namespace omnigraph {

struct ExampleSubject {
  SchemaPtr schema;
  const EntityType* preferred = nullptr;  // used wherever it suits an example
  std::string branch;
};

Json::Array read_examples(const ExampleSubject& subject);
Json::Array search_examples(const ExampleSubject& subject);
Json::Array path_examples(const ExampleSubject& subject);
Json::Array value_examples(const ExampleSubject& subject);
// These build on each other, on a branch that the first makes and the last deletes.
Json::Array write_examples(const ExampleSubject& subject);

}  // namespace omnigraph

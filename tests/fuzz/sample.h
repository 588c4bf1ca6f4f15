#pragma once

#include <cstddef>
#include <string_view>

#include "support/test_graph.h"

namespace omnigraph::fuzz {

inline constexpr std::string_view kSampleSchema = R"(
  node Doc { slug: String @key  text: String? @index  n: I32? @index  big: U64?  x: F64?  ok: Bool?
             day: Date?  at: DateTime?  kind: enum(a, b)?  tags: [String]?  v: Vector(2)? @index
             meta: Json? }
  node Tag { name: String @unique }
  edge Cites: Doc -> Doc { w: F32? }
  edge Has: Doc -> Tag { @key(@src, @dst) })";

template <typename T>
void require_value_or_corrupt(const Result<T>& result) {
  OG_ASSERT(result || result.error().reason() == Reason::kCorrupt);
}

// Reads the record of a write as the result of every kind of write.
void read_as_each_result(const Json& record);

// Loads `docs` documents and their edges, in one commit.
void fill_sample(Graph& graph, size_t docs);

}  // namespace omnigraph::fuzz

#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "base/error.h"
#include "table/table.h"

namespace omnigraph {

// kForward leads from an edge's source to its target.
enum class Direction : uint8_t { kForward = 0, kBackward = 1 };

// One entry per live edge, sorted by node, so that parallel edges are neighbours.
struct Neighbors {
  std::span<const Ordinal> nodes;
  std::span<const Ordinal> edges;  // the edges' own ordinals, if asked for
};

// Reads one direction of an edge table's stored adjacency with the tail laid over it. Cheap to
// make; for one thread; the table must outlive it. Nodes may be asked for in any order, and
// ascending order is the fastest.
class AdjacencyReader {
 public:
  AdjacencyReader(const Table& edges, Direction direction, bool with_edges);
  AdjacencyReader(AdjacencyReader&& other) noexcept;
  AdjacencyReader& operator=(AdjacencyReader&& other) noexcept;
  ~AdjacencyReader();

  // Valid until the next call.
  Result<Neighbors> of(Ordinal node);
  // Fetches together what of() would fetch one by one. Does nothing on a local disk.
  Status prefetch(std::span<const Ordinal> nodes);

 private:
  struct Layers;
  std::unique_ptr<Layers> layers_;
};

}  // namespace omnigraph

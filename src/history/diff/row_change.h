#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "write/draft_writer.h"

// Rows as diffs, feeds and conflicts show them. These need no storage, so they stay whole if a
// cleanup or a purge follows.
namespace omnigraph {

struct RowImage {
  // A Blob is a listed_blob(). In a conflict a value may be a stand-in: see unconverted_text().
  static Result<RowImage> of(EntityTypePtr type, Entity row, SegmentStore& blobs);

  EntityTypePtr type;  // as of the state that the row is from
  Entity row;
};

enum class ChangeOp : uint8_t { kInsert, kUpdate, kDelete };
inline constexpr std::array<std::string_view, 3> kChangeOpNames = {"insert", "update", "delete"};
inline std::string_view op_name(ChangeOp op) { return kChangeOpNames.at(std::to_underlying(op)); }

struct RowChange {
  EntityTypePtr type;  // as of the later state
  std::string id;
  ChangeOp op = ChangeOp::kInsert;
  std::optional<RowImage> before;
  std::optional<RowImage> after;

  // About how long it is once printed.
  size_t size_bytes() const;
};

inline std::string_view entity_kind_name(EntityKind kind) {
  return kind == EntityKind::kEdge ? "edge" : "node";
}

// Null if the schema has no such type.
EntityTypePtr find_shared_type(const Schema& schema, TypeId id);

}  // namespace omnigraph

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "log/position.h"
#include "storage/object_store.h"

namespace omnigraph {

// The last branch to have had a name. The seal in a branch's log is its deletion, so a record can
// lag: kDeleting means that the log has to be asked.
struct BranchRecord {
  enum class State : uint8_t { kLive, kDeleting, kDeleted };

  std::string name;
  BranchId id{};
  State state = State::kLive;
  CommitPosition origin;  // the state that it was made from
  Ulid created_from;      // and that state's commit
  // The highest version that the name has had: before this branch if it is live, 0 if it is new.
  Version used_version = 0;
  uint64_t epoch = 0;                // of the last cleanup before its creation
  std::optional<std::string> actor;  // of the commit that a re-created name starts with

  void encode(ByteWriter& out) const;
  static BranchRecord decode(ByteReader& in);
  bool operator==(const BranchRecord&) const = default;
};

// An immutable object of records, hashed into pages of one size: a look-up is one small read.
struct CatalogRun {
  Ulid id;
  uint64_t record_count = 0;
  uint64_t page_count = 0;
  uint64_t page_bytes = 0;

  // `records` have distinct names.
  static Result<CatalogRun> write(ObjectStore& store, Ulid id,
                                  const std::vector<BranchRecord>& records);

  std::string key() const;
  ReadRequest request_for(std::string_view name) const;
  // The records of the pages in `bytes`, which `request` gave.
  Result<std::vector<BranchRecord>> decode(const ReadRequest& request,
                                           Result<std::string> bytes) const;

  bool operator==(const CatalogRun&) const = default;
};

}  // namespace omnigraph

#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "log/catalog_run.h"
#include "log/log_store.h"

namespace omnigraph {

// The whole catalog as of one slot of its log: the latest few records, above a few runs of older
// ones. Each entry is one of these, so nothing is ever replayed. See docs/formats/catalog.md.
struct CatalogRoot {
  Slot slot = 0;
  uint64_t hash = 0;

  uint64_t format = 1;  // raised for good by a rewrite of history, or by a proposal
  uint64_t nonce = 0;
  uint64_t epoch = 0;  // of the last cleanup that fenced the catalog
  BranchId next_id{1};
  std::vector<CatalogRun> runs;  // oldest first
  std::vector<BranchRecord> recent;

  // Adds the record, in place of any with its name.
  void put(BranchRecord record);

  std::string encode() const;
  static Result<CatalogRoot> from_record(const Record& record, std::string_view object);
};
using CatalogRootPtr = std::shared_ptr<const CatalogRoot>;

// Which branch has which name; main is not in it. Nothing but listing costs more as names are
// added. Safe to share between threads.
class Catalog {
 public:
  // Edits a copy of the root and says whether it changed. Runs again after each lost race.
  using Change = std::function<Result<bool>(CatalogRoot& root)>;

  // `logs` must outlive this.
  explicit Catalog(LogStore& logs);

  // With every change that was acknowledged before this call.
  Result<CatalogRootPtr> latest();
  // The newest root that this handle has seen; null if none.
  CatalogRootPtr known();

  Result<std::optional<BranchRecord>> find(const CatalogRoot& root, std::string_view name);
  // Sorted by name, with the deleted.
  Result<std::vector<BranchRecord>> records(const CatalogRoot& root);

  // A refusal, too, is decided on a root that was the latest at some time during the call.
  Status update(const Change& change, const Patience& patience);
  // Whether the update that reported this operation took effect. If not, it never will.
  Result<bool> settle(const OperationId& operation, const Patience& patience);

  // Whether this handle's updates have left work for maintain().
  bool needs_maintenance() const { return needs_maintenance_; }
  // Moves recent records into a run if there are many, and rewrites the hint.
  Status maintain();

 private:
  Result<CatalogRootPtr> adopt(const Suffix& news);
  // True if `root` was stored; otherwise known() has moved on.
  Result<bool> append(CatalogRoot root, const Patience& patience);
  Status spill(const CatalogRoot& root);

  LogStore* logs_;
  LeasedLog log_;
  std::atomic<bool> needs_maintenance_ = false;
  std::mutex mutex_;
  CatalogRootPtr known_;
};

// `error`, which is kRecoveryRequired, with the operation that settles it.
Error with_operation(const Error& error, const OperationId& operation);
// Makes kRecoveryRequired a plain kStorageUnavailable. For an append that changes nothing a user
// could see, so that nobody needs to find out whether it landed.
Status unknown_outcome_as_failure(Status status);

}  // namespace omnigraph

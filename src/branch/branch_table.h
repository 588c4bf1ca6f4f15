#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "branch/branch.h"
#include "log/catalog.h"
#include "log/proposal_name.h"

namespace omnigraph {

// Resolves names to open branches, and creates and deletes them. Keeps a bounded number open.
// Safe to share between threads.
class BranchTable : public std::enable_shared_from_this<BranchTable> {
 public:
  explicit BranchTable(GraphContextPtr context);

  GraphContext& context() const { return *context_; }
  Catalog& catalog() { return catalog_; }

  // The branch that has the name, unless a seal that this process has not seen yet says otherwise.
  // Never a hidden one, so no request can name those.
  Result<OpenBranchPtr> resolve(std::string_view name);
  // Of the last branch to have had the name, hidden or not.
  Result<std::optional<BranchRecord>> find(std::string_view name);
  // Whether the name has a handle that has seen an entry, and no seal.
  bool is_open(std::string_view name);
  // Calls use(branch), and resolves the name again if that fails because the branch is deleted.
  template <typename Use>
  auto with_branch(std::string_view name, const Use& use) -> decltype(use(OpenBranchPtr())) {
    while (true) {
      const OpenBranchPtr branch = OG_TRY(resolve(name));
      auto result = use(branch);
      if (result || result.error().reason() != Reason::kNotFound || !branch->head().is_deleted()) {
        return result;
      }
    }
  }
  // The open handle of the record's branch, or one that is not kept.
  OpenBranchPtr handle_for(const BranchRecord& record);
  // Also of a deleted branch.
  Result<OpenBranchPtr> find_by_id(BranchId id);

  // An interrupt ends a wait for a lock or for other writers.
  Result<BranchInfo> create(std::string_view name, const BranchState& from,
                            const std::optional<std::string>& actor, const Interrupt& interrupt);
  // kAlreadyExists if the name's last branch, even a deleted one, is any but `replaced`. No failure
  // leaves anything that a user can see.
  Result<OpenBranchPtr> create_hidden(const ProposalName& name, std::optional<BranchId> replaced,
                                      const BranchState& from, const Interrupt& interrupt);
  Status remove(std::string_view name, std::optional<Ulid> if_commit, const Interrupt& interrupt);
  Status remove(OpenBranch& branch, std::optional<Ulid> if_commit, const Interrupt& interrupt);
  // Succeeds also if another process has deleted it.
  Status ensure_removed(const BranchRecord& record, const Interrupt& interrupt = {});
  // Records in the catalog the deletion of a branch whose seal has been seen.
  Status record_deletion(OpenBranch& branch, const Interrupt& interrupt = {});
  // Of the live branches, main and the hidden ones included, sorted by name.
  Result<std::vector<BranchRecord>> live_records();

  Status finish_maintenance();
  void close();

 private:
  struct Kept {
    OpenBranchPtr branch;
    uint64_t last_used = 0;
  };

  OpenBranchPtr kept(std::string_view name);
  OpenBranchPtr keep(const BranchRecord& record);
  std::vector<OpenBranchPtr> all_kept();
  // Runs `read` on a root that is the latest.
  Status read_catalog(const std::function<Status(const CatalogRoot&)>& read);
  Status update_catalog(const Interrupt& interrupt, const Catalog::Change& change);
  // Fills in the rest of a record that has only its name, and stores it. `replaced` is as for
  // create_hidden().
  Status add(BranchRecord& record, const BranchState& from, const std::optional<std::string>& actor,
             const Interrupt& interrupt, std::optional<BranchId> replaced = std::nullopt);
  // The highest version that the name has had; kAlreadyExists while its branch lives.
  Result<Version> used_version(const BranchRecord& record);

  GraphContextPtr context_;
  Catalog catalog_;
  OpenBranchPtr main_;

  std::mutex mutex_;
  std::condition_variable catalog_free_;
  std::map<std::string, Kept, std::less<>> kept_;
  uint64_t uses_ = 0;
  bool is_updating_catalog_ = false;
  bool is_maintaining_catalog_ = false;
};

}  // namespace omnigraph

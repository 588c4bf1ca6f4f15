#include "branch/branch_table.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/exceptions.h"
#include "base/strings.h"
#include "branch/anchor.h"
#include "branch/preconditions.h"

namespace omnigraph {
namespace {

constexpr std::string_view kMainName = "main";
// Each holds a tail in memory and, on a local disk, two files open.
constexpr size_t kMostKeptBranches = 128;

Failure branch_exists(std::string_view name) {
  return fail(Reason::kAlreadyExists, "branch {} already exists", in_quotes(name));
}

}  // namespace

BranchTable::BranchTable(GraphContextPtr context)
    : context_(std::move(context)),
      catalog_(*context_->logs),
      main_(std::make_shared<OpenBranch>(context_, BranchRecord{.name = std::string(kMainName)})) {}

OpenBranchPtr BranchTable::kept(std::string_view name) {
  if (name == kMainName) return main_;
  const std::lock_guard lock(mutex_);
  const auto found = kept_.find(name);
  if (found == kept_.end()) return nullptr;
  found->second.last_used = ++uses_;
  return found->second.branch;
}

OpenBranchPtr BranchTable::keep(const BranchRecord& record) {
  const std::lock_guard lock(mutex_);
  Kept& slot = kept_[record.name];
  if (!slot.branch || slot.branch->id() < record.id) {
    slot.branch = std::make_shared<OpenBranch>(context_, record);
  }
  slot.last_used = ++uses_;
  OpenBranchPtr branch = slot.branch;

  while (kept_.size() > kMostKeptBranches) {
    auto oldest = kept_.end();
    for (auto it = kept_.begin(); it != kept_.end(); ++it) {
      const auto& [handle, last_used] = it->second;
      if ((oldest == kept_.end() || last_used < oldest->second.last_used) &&
          handle.use_count() == 1 && handle->committer().is_idle()) {
        oldest = it;
      }
    }
    if (oldest == kept_.end()) break;
    kept_.erase(oldest);
  }
  return branch;
}

std::vector<OpenBranchPtr> BranchTable::all_kept() {
  std::vector<OpenBranchPtr> all{main_};
  const std::lock_guard lock(mutex_);
  for (const auto& [name, slot] : kept_) all.push_back(slot.branch);
  return all;
}

OpenBranchPtr BranchTable::handle_for(const BranchRecord& record) {
  OpenBranchPtr open = kept(record.name);
  return open && open->id() == record.id ? open : std::make_shared<OpenBranch>(context_, record);
}

Status BranchTable::read_catalog(const std::function<Status(const CatalogRoot&)>& read) {
  for (CatalogRootPtr root = OG_TRY(catalog_.latest());;) {
    Status status = read(*root);
    if (status || status.error().reason() != Reason::kCorrupt) return status;
    // Cleanup removes the runs of old roots.
    const Slot slot = root->slot;
    root = OG_TRY(catalog_.latest());
    if (root->slot == slot) return status;
  }
}

// One at a time, or this process's threads would race each other.
Status BranchTable::update_catalog(const Interrupt& interrupt, const Catalog::Change& change) {
  const Patience patience = context_->patience_of(interrupt);
  std::unique_lock lock(mutex_);
  OG_TRY(
      context_->wait_until(lock, catalog_free_, interrupt, [&] { return !is_updating_catalog_; }));
  is_updating_catalog_ = true;
  lock.unlock();
  Status updated = catching([&] { return catalog_.update(change, patience); }, Reason::kInternal);
  lock.lock();
  is_updating_catalog_ = false;
  catalog_free_.notify_all();

  if (context_->options.background_maintenance && catalog_.needs_maintenance() &&
      !is_maintaining_catalog_) {
    is_maintaining_catalog_ = context_->scheduler.try_spawn([self = shared_from_this()] {
      // After a failure the next update tries again.
      const auto maintain = [&] { return self->catalog_.maintain(); };
      while (self->catalog_.needs_maintenance() && catching(maintain)) {
      }
      const std::lock_guard done(self->mutex_);
      self->is_maintaining_catalog_ = false;
      self->catalog_free_.notify_all();
    });
  }
  return updated;
}

Result<std::optional<BranchRecord>> BranchTable::find(std::string_view name) {
  std::optional<BranchRecord> record;
  OG_TRY(read_catalog([&](const CatalogRoot& root) -> Status {
    record = OG_TRY(catalog_.find(root, name));
    return {};
  }));
  return record;
}

Result<OpenBranchPtr> BranchTable::resolve(std::string_view name) {
  if (is_hidden_name(name)) return branch_not_found(name);
  OpenBranchPtr open = kept(name);
  if (open && !open->head().is_deleted()) return open;
  const std::optional<BranchRecord> record = OG_TRY(find(name));
  if (!record || record->state == BranchRecord::State::kDeleted ||
      (open && open->id() == record->id)) {
    return branch_not_found(name);
  }
  return keep(*record);
}

bool BranchTable::is_open(std::string_view name) {
  const OpenBranchPtr open = kept(name);
  const ViewPtr view = open ? open->head().known() : nullptr;
  return view && view->slot > 0 && !open->head().is_deleted();
}

Result<OpenBranchPtr> BranchTable::find_by_id(BranchId id) {
  for (const OpenBranchPtr& branch : all_kept()) {
    if (branch->id() == id) return branch;
  }
  // The catalog first: a branch that it has forgotten is sealed, and so has an entry.
  for (const BranchRecord& record : OG_TRY(live_records())) {
    if (record.id == id) return handle_for(record);
  }
  const Suffix end = OG_TRY(context_->logs->open_log(id).read_end());
  if (end.empty())
    return fail(Reason::kNotFound, "no branch has the id {}", std::to_underlying(id));
  const EntryPtr last = OG_TRY(context_->replayer.decode(id, end)).back();
  return handle_for({.name = last->branch_name, .id = id});
}

Result<Version> BranchTable::used_version(const BranchRecord& record) {
  if (record.state == BranchRecord::State::kDeleted) return record.used_version;
  if (record.state == BranchRecord::State::kLive) return branch_exists(record.name);
  const ViewPtr view = OG_TRY(handle_for(record)->head().latest());
  if (!view->sealed_at) return branch_exists(record.name);
  return view->state->commit.version;
}

Status BranchTable::add(BranchRecord& record, const BranchState& from,
                        const std::optional<std::string>& actor, const Interrupt& interrupt,
                        std::optional<BranchId> replaced) {
  record.origin = from.position;
  record.created_from = from.commit.id;
  return update_catalog(interrupt, [&](CatalogRoot& root) -> Result<bool> {
    const auto last = OG_TRY(catalog_.find(root, record.name));
    record.used_version = last ? OG_TRY(used_version(*last)) : 0;
    record.actor = last ? actor : std::nullopt;
    if (is_hidden_name(record.name)) {
      if (last && last->id != replaced) return branch_exists(record.name);
      record.used_version = 0;  // a proposal has the version that follows its parent's
      root.format = 2;          // a process of format 1 would take it for any other branch
    }
    record.id = root.next_id;
    record.epoch = root.epoch;
    const uint32_t id = std::to_underlying(record.id);
    if (record.id == kRetentionLog) return over_limit("branches ever created", id - 1, id);
    OG_TRY(check_still_whole(context_->logs->retention(), root.epoch, from));
    root.next_id = BranchId{id + 1};
    root.put(record);
    return true;
  });
}

Result<BranchInfo> BranchTable::create(std::string_view name, const BranchState& from,
                                       const std::optional<std::string>& actor,
                                       const Interrupt& interrupt) {
  OG_TRY(check_branch_name(name));
  if (name == kMainName) return branch_exists(name);
  BranchRecord record{.name = std::string(name)};
  OG_TRY(add(record, from, actor, interrupt));

  // The branch exists now, and whoever opens it does the rest if this fails.
  const OpenBranchPtr branch = keep(record);
  if (branch->id() == record.id && branch->head().assume_empty() && record.used_version > 0) {
    std::ignore = branch->fill_slot(1, interrupt);
  }
  return BranchInfo{record.id, record.name, record.created_from};
}

Result<OpenBranchPtr> BranchTable::create_hidden(const ProposalName& name,
                                                 std::optional<BranchId> replaced,
                                                 const BranchState& from,
                                                 const Interrupt& interrupt) {
  BranchRecord record{.name = name.text()};
  OG_TRY(unknown_outcome_as_failure(add(record, from, std::nullopt, interrupt, replaced)));
  // Kept, so that it is folded like any other. Otherwise a long chain would never have a
  // checkpoint.
  keep(record);
  OpenBranchPtr branch = handle_for(record);
  OG_TRY(branch->head().assume_empty());
  return branch;
}

Status BranchTable::remove(std::string_view name, std::optional<Ulid> if_commit,
                           const Interrupt& interrupt) {
  if (name == kMainName) return fail(Reason::kInvalidInput, "branch 'main' cannot be deleted");
  return with_branch(
      name, [&](const OpenBranchPtr& branch) { return remove(*branch, if_commit, interrupt); });
}

Status BranchTable::remove(OpenBranch& branch, std::optional<Ulid> if_commit,
                           const Interrupt& interrupt) {
  Preconditions preconditions;
  if (if_commit) preconditions.commit = if_commit->text();
  const auto seal = [&](EntryBuilder& builder) -> Status {
    OG_TRY(check_preconditions(preconditions, builder.state()));
    builder.seal();
    return {};
  };
  // The warning lets a listing trust every other record without asking its log.
  OG_TRY(
      unknown_outcome_as_failure(update_catalog(interrupt, [&](CatalogRoot& root) -> Result<bool> {
        auto record = OG_TRY(catalog_.find(root, branch.head().record().name));
        if (!record || record->id != branch.id() || record->state != BranchRecord::State::kLive) {
          return false;
        }
        record->state = BranchRecord::State::kDeleting;
        root.put(*std::move(record));
        return true;
      })));
  OG_TRY(branch.committer().run_own(seal, interrupt));
  // The seal is the deletion, and the next cleanup or creation completes the record otherwise.
  std::ignore = record_deletion(branch, interrupt);
  return {};
}

Status BranchTable::ensure_removed(const BranchRecord& record, const Interrupt& interrupt) {
  const OpenBranchPtr branch = handle_for(record);
  const Status removed = remove(*branch, std::nullopt, interrupt);
  return branch->head().is_deleted() ? Status() : unknown_outcome_as_failure(removed);
}

Status BranchTable::record_deletion(OpenBranch& branch, const Interrupt& interrupt) {
  const ViewPtr sealed = branch.head().known();
  OG_ASSERT(sealed && sealed->sealed_at);
  return unknown_outcome_as_failure(
      update_catalog(interrupt, [&](CatalogRoot& root) -> Result<bool> {
        auto record = OG_TRY(catalog_.find(root, sealed->state->branch));
        if (!record || record->id != branch.id() ||
            record->state == BranchRecord::State::kDeleted) {
          return false;
        }
        record->state = BranchRecord::State::kDeleted;
        record->used_version = sealed->state->commit.version;
        record->actor.reset();
        root.put(*std::move(record));
        return true;
      }));
}

Result<std::vector<BranchRecord>> BranchTable::live_records() {
  std::vector<BranchRecord> records;
  OG_TRY(read_catalog([&](const CatalogRoot& root) -> Status {
    records = OG_TRY(catalog_.records(root));
    return {};
  }));
  std::vector<BranchRecord> live{main_->head().record()};
  for (BranchRecord& record : records) {
    if (record.state == BranchRecord::State::kDeleted) continue;
    if (record.state == BranchRecord::State::kDeleting) {
      const OpenBranchPtr branch = handle_for(record);
      const auto view = branch->head().latest();
      if (branch->head().is_deleted()) continue;
      OG_TRY(view);
    }
    live.push_back(std::move(record));
  }
  std::ranges::sort(live, {}, &BranchRecord::name);
  return live;
}

Status BranchTable::finish_maintenance() {
  std::unique_lock lock(mutex_);
  context_->scheduler.wait_until(lock, catalog_free_, [&] { return !is_maintaining_catalog_; });
  lock.unlock();
  Status first = catalog_.needs_maintenance() ? catalog_.maintain() : Status();
  for (const OpenBranchPtr& branch : all_kept()) {
    Status finished = branch->maintainer().finish();
    if (first) first = std::move(finished);
  }
  return first;
}

void BranchTable::close() {
  *context_->is_closing = true;
  for (const OpenBranchPtr& branch : all_kept()) branch->maintainer().hurry();
  context_->scheduler.drain();
}

}  // namespace omnigraph

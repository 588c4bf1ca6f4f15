#include "log/catalog.h"

#include <algorithm>
#include <map>
#include <utility>

#include "log/layout.h"
#include "log/proposal_name.h"

namespace omnigraph {
namespace {

constexpr size_t kRecentRecords = 16;
// A run is merged into the one before it until that is this many times larger.
constexpr uint64_t kRunGrowth = 8;

using RecordsByName = std::map<std::string, BranchRecord>;

// Records that are already there are newer, and stay.
void add_older(RecordsByName& into, std::vector<BranchRecord> records) {
  for (BranchRecord& record : records) {
    std::string name = record.name;
    into.try_emplace(std::move(name), std::move(record));
  }
}

Status add_older(RecordsByName& into, ObjectStore& store, const CatalogRun& run) {
  const ReadRequest request{.key = run.key()};
  add_older(into, OG_TRY(run.decode(request, store.read(request))));
  return {};
}

std::vector<BranchRecord> in_name_order(RecordsByName records) {
  std::vector<BranchRecord> ordered;
  for (auto& [name, record] : records) ordered.push_back(std::move(record));
  return ordered;
}

}  // namespace

Error with_operation(const Error& error, const OperationId& operation) {
  const std::string id = operation.text();
  return make_error(Reason::kRecoveryRequired,
                    "the outcome of the write is unknown ({}); `omnigraph operation status {}` "
                    "settles it",
                    error.message(), id)
      .with("recovery_required", Json::object({{"operation_id", id}}));
}

Status unknown_outcome_as_failure(Status status) {
  if (status || status.error().reason() != Reason::kRecoveryRequired) return status;
  return fail(Reason::kStorageUnavailable,
              "storage did not confirm a write to the log; no commit was made");
}

void CatalogRoot::put(BranchRecord record) {
  std::erase_if(recent, [&](const BranchRecord& old) { return old.name == record.name; });
  recent.push_back(std::move(record));
}

std::string CatalogRoot::encode() const {
  std::string body;
  ByteWriter out(body);
  out.fixed(nonce);
  out.varint(epoch);
  out.varint(std::to_underlying(next_id));
  out.varint(runs.size());
  for (const CatalogRun& run : runs) {
    out.fixed(run.id);
    out.varint(run.record_count);
    out.varint(run.page_count);
    out.varint(run.page_bytes);
  }
  out.varint(recent.size());
  for (const BranchRecord& record : recent) record.encode(out);
  return body;
}

Result<CatalogRoot> CatalogRoot::from_record(const Record& record, std::string_view object) {
  const std::string body = OG_TRY(record.body(object));
  ByteReader in(body);
  CatalogRoot root{.slot = record.slot(), .hash = record.hash(), .format = record.format()};
  root.nonce = in.fixed<uint64_t>();
  root.epoch = in.varint();
  root.next_id = static_cast<BranchId>(in.varint());
  for (size_t left = in.count(); left > 0 && in.ok(); --left) {
    const CatalogRun run{in.fixed<Ulid>(), in.varint(), in.varint(), in.varint()};
    if (run.page_count == 0 || run.page_bytes == 0) in.fail();
    root.runs.push_back(run);
  }
  for (size_t left = in.count(); left > 0 && in.ok(); --left) {
    root.recent.push_back(BranchRecord::decode(in));
  }
  if (!in.ok() || !in.at_end()) {
    return corrupt(object, fmt::format("entry {} is malformed", root.slot));
  }
  return root;
}

Catalog::Catalog(LogStore& logs) : logs_(&logs), log_(logs.open_log(kCatalogLog)) {}

CatalogRootPtr Catalog::known() {
  const std::lock_guard lock(mutex_);
  return known_;
}

Result<CatalogRootPtr> Catalog::latest() {
  const CatalogRootPtr root = known();
  return adopt(OG_TRY(root ? log_.read_after(root->slot) : log_.read_end()));
}

Result<CatalogRootPtr> Catalog::adopt(const Suffix& news) {
  CatalogRoot root;
  if (!news.empty()) {
    const std::string object = logs_->object_name(kCatalogLog, news.back().slot());
    root = OG_TRY(CatalogRoot::from_record(news.back(), object));
  }
  const std::lock_guard lock(mutex_);
  if (!known_ || known_->slot < root.slot) known_ = std::make_shared<CatalogRoot>(std::move(root));
  return known_;
}

Result<std::optional<BranchRecord>> Catalog::find(const CatalogRoot& root, std::string_view name) {
  const auto recent = std::ranges::find(root.recent, name, &BranchRecord::name);
  if (recent != root.recent.end()) return *recent;

  std::vector<ReadRequest> requests;
  for (const CatalogRun& run : root.runs) requests.push_back(run.request_for(name));
  auto pages = logs_->objects().read_many(requests);
  for (size_t i = pages.size(); i-- > 0;) {
    for (BranchRecord& record : OG_TRY(root.runs[i].decode(requests[i], std::move(pages[i])))) {
      if (record.name == name) return std::move(record);
    }
  }
  return std::nullopt;
}

Result<std::vector<BranchRecord>> Catalog::records(const CatalogRoot& root) {
  RecordsByName all;
  add_older(all, root.recent);
  for (size_t i = root.runs.size(); i-- > 0;)
    OG_TRY(add_older(all, logs_->objects(), root.runs[i]));
  return in_name_order(std::move(all));
}

Result<bool> Catalog::append(CatalogRoot root, const Patience& patience) {
  root.nonce = logs_->environment().random();
  const Record record = Record::make(log_.unchecked().identity(), root.slot + 1, root.hash,
                                     root.encode(), root.format);
  auto outcome = log_.append(record, patience);
  if (!outcome && outcome.error().reason() == Reason::kRecoveryRequired) {
    return Failure(with_operation(outcome.error(), {{kCatalogLog, record.slot(), 0}, root.nonce}));
  }
  const auto [stored, missed] = OG_TRY(std::move(outcome));
  OG_TRY(adopt(stored ? Suffix{record} : missed));
  if (stored) needs_maintenance_ = true;
  return stored;
}

Status Catalog::update(const Change& change, const Patience& patience) {
  Environment& environment = logs_->environment();
  CatalogRootPtr base = known();
  // A handle that never maintains must still keep the entries small.
  if (base && base->recent.size() > 4 * kRecentRecords) OG_TRY(maintain());
  bool is_latest = !base;
  base = is_latest ? OG_TRY(latest()) : known();
  for (uint64_t losses = 0;; is_latest = true) {
    CatalogRoot root = *base;
    const Result<bool> changed = change(root);
    if (changed == true) {
      if (OG_TRY(append(std::move(root), patience))) return {};
      OG_TRY(patience.check_cancelled());
      if (environment.steady_time() > patience.deadline) {
        return fail(Reason::kOverloaded, "other processes keep changing the branch catalog");
      }
      // Jitter keeps the last winner from winning every round.
      if (++losses > 2) environment.sleep(Microseconds(environment.random() % 2000));
      base = known();
      continue;
    }
    // A run or a log that this root names may have been cleaned away since.
    const bool may_be_outrun = !changed && (changed.error().reason() == Reason::kCorrupt ||
                                            changed.error().reason() == Reason::kNotFound);
    const Slot slot = base->slot;
    if (!is_latest || may_be_outrun) base = OG_TRY(latest());
    if (base->slot == slot) return changed ? Status() : Failure(changed.error());
  }
}

Result<bool> Catalog::settle(const OperationId& operation, const Patience& patience) {
  const Slot slot = operation.position.slot;
  OG_TRY(latest());
  OG_TRY(unknown_outcome_as_failure(
      update([&](CatalogRoot& root) { return root.slot + 1 == slot; }, patience)));
  if (slot > known()->slot) {
    return fail(Reason::kNotFound, "operation '{}' not found", operation.text());
  }
  const auto records = OG_TRY(log_.read(slot, slot));
  const std::string object = logs_->object_name(kCatalogLog, slot);
  return OG_TRY(CatalogRoot::from_record(records.front(), object)).nonce == operation.nonce;
}

Status Catalog::maintain() {
  if (const CatalogRootPtr root = known(); root && root->recent.size() > kRecentRecords) {
    const Status spilled = spill(*OG_TRY(latest()));
    // Nothing that a caller could settle depends on the outcome.
    if (!spilled && spilled.error().reason() != Reason::kRecoveryRequired) return spilled;
  }
  if (!needs_maintenance_.exchange(false)) return {};
  const Slot slot = known()->slot;
  return log_.unchecked().publish_hint(slot, slot);
}

Status Catalog::spill(const CatalogRoot& root) {
  if (root.recent.size() <= kRecentRecords) return {};
  RecordsByName merged;
  add_older(merged, root.recent);
  std::vector<CatalogRun> runs = root.runs;
  while (!runs.empty() && runs.back().record_count < merged.size() * kRunGrowth) {
    OG_TRY(add_older(merged, logs_->objects(), runs.back()));
    runs.pop_back();
  }
  // A hidden name has no versions to remember. An older run could still have it as live.
  if (runs.empty()) {
    const RetentionPtr retention = OG_TRY(logs_->retention().current());
    std::erase_if(merged, [&](const auto& named) {
      const BranchRecord& record = named.second;
      return is_hidden_name(record.name) && record.state == BranchRecord::State::kDeleted &&
             retention->is_gone(record.id);
    });
  }
  Environment& environment = logs_->environment();
  runs.push_back(
      OG_TRY(CatalogRun::write(logs_->objects(), environment.new_ulid(), in_name_order(merged))));

  const Microseconds deadline = environment.steady_time() + std::chrono::seconds(10);
  while (environment.steady_time() < deadline) {
    CatalogRoot next = *known();
    // A cleanup since may have condemned the new run.
    if (next.runs != root.runs || next.epoch != root.epoch) break;
    next.runs = runs;
    std::erase_if(next.recent, [&](const BranchRecord& record) {
      return std::ranges::find(root.recent, record) != root.recent.end();
    });
    if (OG_TRY(append(std::move(next), deadline))) break;
  }
  return {};
}

}  // namespace omnigraph

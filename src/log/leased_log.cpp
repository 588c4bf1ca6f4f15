#include "log/leased_log.h"

#include <algorithm>
#include <iterator>
#include "log/archive.h"
#include "log/entry.h"
#include "log/layout.h"
#include "log/planted_bug.h"

namespace omnigraph {
namespace {

// An archive's last entry also stays in the log, to keep its slot taken, but as it was before the
// rewrite. Nothing may be built on that one.
bool is_dropped_or_archived(const RetentionRecord& retention, BranchId log, Slot slot) {
  const ArchivedLog* archived = retention.rewrite.archive_of(log);
  return slot < retention.floor_slot(log) || (archived != nullptr && slot <= archived->last);
}

}  // namespace

Result<RetentionPtr> LeasedLog::retention_after(const Result<std::vector<Record>>& result) {
  if (!result && result.error().reason() != Reason::kCorrupt) return Failure(result.error());
  // Before calling a hole damage, make sure.
  return result ? retention_->current() : retention_->renew();
}

Failure LeasedLog::dropped(Slot slot) const {
  return fail(Reason::kHistoryDropped, "cleanup has dropped entry {} of '{}'", slot,
              log_prefix(id()));
}

Result<std::vector<Record>> LeasedLog::read_under(const RetentionRecord& retention, Slot first,
                                                  Slot last) {
  const ArchivedLog* archived = retention.rewrite.archive_of(id());
  if (archived == nullptr || first > archived->last || first > last) return log_->read(first, last);
  std::vector<Record> records = OG_TRY(read_archive(*store_, log_->identity(), retention.rewrite.id,
                                                    first, std::min(last, archived->last)));
  if (last > archived->last) {
    std::vector<Record> later = OG_TRY(log_->read(archived->last + 1, last));
    std::ranges::move(later, std::back_inserter(records));
  }
  return records;
}

Result<std::vector<Record>> LeasedLog::read_even_if_dropped(Slot first, Slot last) {
  for (RetentionPtr known = retention_->known();;) {
    auto records = read_under(*known, first, last);
    RetentionPtr latest = OG_TRY(retention_after(records));
    if (latest->rewrite.epoch == known->rewrite.epoch) return records;
    known = std::move(latest);
  }
}

Result<std::vector<Record>> LeasedLog::read(Slot first, Slot last) {
  auto records = read_even_if_dropped(first, last);
  if (first < retention_->known()->floor_slot(id())) return dropped(first);
  return records;
}

Result<Suffix> LeasedLog::read_after(Slot slot) {
  auto suffix = log_->read_after(slot);
  if (is_dropped_or_archived(*OG_TRY(retention_after(suffix)), id(), slot + 1)) return read_end();
  return suffix;
}

Result<Suffix> LeasedLog::read_end() {
  for (Slot known = OG_TRY(retention_->current())->stored_floor(id()); known != kSlotLimit;) {
    auto suffix = log_->read_end(known);
    const RetentionPtr latest = OG_TRY(retention_after(suffix));
    if (const Slot floor = latest->stored_floor(id()); std::exchange(known, floor) != floor)
      continue;
    const ArchivedLog* archived = latest->rewrite.archive_of(id());
    if (!suffix || archived == nullptr) return suffix;
    std::erase_if(*suffix, [&](const Record& record) { return record.slot() <= archived->last; });
    return suffix->empty() ? read(archived->last, archived->last) : suffix;
  }
  return dropped(1);
}

Result<AppendOutcome> LeasedLog::append(const Record& record, const Patience& patience) {
  OG_TRY(before_append_(record));
  // A slot that cleanup has dropped or archived is refused before the append. So an idle process
  // merely loses a race, and is never left in doubt whether it has written.
  if (is_dropped_or_archived(*OG_TRY(retention_->current()), id(), record.slot())) {
    return AppendOutcome{.missed = OG_TRY(read_end())};
  }
  auto outcome = log_->append(record, patience);
  if (!outcome && outcome.error().reason() == Reason::kRecoveryRequired) return outcome;
  if (is_planted(PlantedBug::kSkipLeaseAfterAppend)) return outcome;

  // Below the floor, the record may have filled a hole that nobody will read. It may just as well
  // have been stored in time, built upon and dropped, and the slot filled again by another.
  const auto latest = retention_->current();
  if (latest && record.slot() >= (*latest)->stored_floor(id())) return outcome;
  if (latest && record.slot() >= (*latest)->floor_slot(id())) {
    if (auto settled = settle_by_archive(record, outcome && outcome->stored)) return settled;
  }
  return fail(Reason::kRecoveryRequired, "cannot tell whether '{}' was stored in time: {}",
              log_->object_name(record.slot()),
              latest ? "a cleanup has passed it" : latest.error().message());
}

// The slot has been archived, and the entry there says whose it was.
Result<AppendOutcome> LeasedLog::settle_by_archive(const Record& record, bool was_stored) {
  const std::string key = log_->object_name(record.slot());
  const Record archived = OG_TRY(read(record.slot(), record.slot())).front();
  const uint64_t nonce = OG_TRY(Entry::from_record(id(), archived, key)).nonce;
  if (nonce == OG_TRY(Entry::from_record(id(), record, key)).nonce) {
    return AppendOutcome{.stored = true};
  }
  // It has filled a hole, and may hold what was purged. Only an object log has holes.
  if (was_stored) OG_TRY(store_->remove({&key, 1}));
  return AppendOutcome{.missed = OG_TRY(read_end())};
}

}  // namespace omnigraph

#include "graph/operate/backup_place.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/parallel.h"
#include "graph/operate/log_survey.h"
#include "log/fields.h"
#include "log/layout.h"
#include "log/log_file.h"

namespace omnigraph {
namespace {

Failure backup_has_diverged(const ObjectStore& place) {
  return fail(
      Reason::kAlreadyExists,
      "'{}' has commits or maintenance that the graph lacks, so it is no longer its backup; "
      "back up to a new place",
      place.location());
}

Slot slot_in(const std::map<BranchId, Slot>& slots, BranchId log) {
  const auto found = slots.find(log);
  return found == slots.end() ? 0 : found->second;
}

}  // namespace

Status verify_backup_record(ObjectStore& store) {
  const Result<std::string> stored = store.get(std::string(kBackupKey));
  if (!stored && stored.error().reason() == Reason::kNotFound) return {};
  if (!stored) return Failure(stored.error());
  OG_TRY(without_checksum(*stored, kBackupKey));
  return {};
}

Result<BackupPlace> BackupPlace::open(std::shared_ptr<ObjectStore> store,
                                      std::shared_ptr<Environment> environment, LogStore& source,
                                      const BackupCut& cut) {
  BackupPlace place;
  OG_TRY(store->list("", [&](const ObjectInfo& object) {
    if (!object.key.starts_with(kTemporaryPrefix)) place.sizes_[object.key] = object.size;
    return Status();
  }));
  const auto directory = store->directory();
  const FormatStamp stamp{source.stamp().graph, directory ? LogKind::kFiles : LogKind::kObjects};
  place.logs_ = std::make_unique<LogStore>(store, std::move(environment),
                                           directory ? local_disk(*directory) : nullptr, stamp,
                                           std::map<BranchId, std::string>());
  if (place.sizes_.empty()) return place;
  if (!place.sizes_.contains(kBackupKey)) {
    return place_is_taken(*store, place.sizes_.contains(kFormatKey)
                                      ? kFormatKey
                                      : std::string_view(place.sizes_.begin()->first));
  }
  OG_TRY(place.read_record());
  if (place.sizes_.contains(kFormatKey)) OG_TRY(place.compare_logs(source, cut));
  return place;
}

Status BackupPlace::read_record() {
  const std::string stored = OG_TRY(objects().get(std::string(kBackupKey)));
  ByteReader in(OG_TRY(without_checksum(stored, kBackupKey)));
  if (in.fixed<Ulid>() != logs_->stamp().graph) {
    return fail(Reason::kAlreadyExists, "'{}' holds a copy of another graph", objects().location());
  }
  while (!in.at_end()) {
    const auto log = in.fixed<BranchId>();
    promised_[log] = in.varint();
  }
  return {};
}

Status BackupPlace::compare_logs(LogStore& source, const BackupCut& cut) {
  const FormatStamp stamp = OG_TRY(
      FormatStamp::decode(OG_TRY(objects().get(std::string(kFormatKey))), objects().location()));
  const RetentionPtr retention = OG_TRY(logs_->retention().renew());
  if (stamp.logs != logs_->stamp().logs) return backup_has_diverged(objects());
  std::set<BranchId> stored;
  for (const auto& [key, size] : sizes_) {
    if (const auto log = log_of_key(key); log && !retention->is_gone(*log)) stored.insert(*log);
  }

  const std::map<BranchId, Slot> wanted = cut.ends();
  for (const BranchId log : stored) {
    const Suffix end =
        OG_TRY(logs_->open_log(log).unchecked().read_end(retention->floor_slot(log)));
    if (end.empty()) continue;
    const Slot slot = ends_[log] = end.back().slot();
    if (slot > slot_in(promised_, log)) return backup_has_diverged(objects());
    // Two copies of a graph share its id, and may have gone different ways.
    if (slot < cut.retention->floor_slot(log)) continue;
    if (slot > slot_in(wanted, log) ||
        OG_TRY(source.open_log(log).read(slot, slot))[0].hash() != end.back().hash()) {
      return backup_has_diverged(objects());
    }
  }
  is_extended_ = retention->epoch == cut.retention->epoch;
  return {};
}

Status BackupPlace::claim(const BackupCut& cut) {
  for (const auto& [log, slot] : cut.ends()) promised_[log] = std::max(promised_[log], slot);
  std::erase_if(promised_, [&](const auto& promise) {
    return cut.retention->is_gone(promise.first) && !ends_.contains(promise.first);
  });
  std::string bytes;
  ByteWriter out(bytes);
  out.fixed(logs_->stamp().graph);
  for (const auto& [log, slot] : promised_) {
    out.fixed(log);
    out.varint(slot);
  }
  return objects().put(std::string(kBackupKey), with_checksum(std::move(bytes), kBackupKey));
}

Result<uint64_t> BackupPlace::copy_logs(LogStore& source, const BackupCut& cut) {
  const std::string unfinished(kUnfinishedKey);
  OG_TRY(is_extended_ ? objects().put(unfinished, "\n") : remove_logs());
  uint64_t records = 0;
  // By id: a branch after the one that it was made from, and the catalog last.
  for (const auto& [id, last] : cut.ends()) {
    const Slot floor = cut.retention->floor_slot(id);
    const Slot first = std::max(floor, slot_in(ends_, id) + 1);
    if (first > last) continue;
    const LeasedLog log = source.open_log(id);
    const bool is_in_files = logs_->stamp().logs == LogKind::kFiles && id != kRetentionLog;
    OG_TRY(is_in_files ? copy_as_files(log.unchecked(), floor, first, last)
                       : copy_as_objects(log.unchecked(), first, last));
    // This is also what gives a file log its mark.
    const LeasedLog copy = logs_->open_log(id);
    OG_TRY(copy.unchecked().publish_hint(last, last));
    const Suffix end = OG_TRY(copy.unchecked().read_end(floor));
    if (end.empty() || end.back().slot() != last) return backup_has_diverged(objects());
    records += last - first + 1;
  }
  OG_TRY(objects().remove({&unfinished, 1}));
  if (!is_extended_) OG_TRY(objects().put(std::string(kFormatKey), logs_->stamp().encode()));
  return records;
}

// The stamp goes first and comes back last, so that half a copy is never taken for a graph.
Status BackupPlace::remove_logs() {
  const std::string stamp(kFormatKey);
  if (sizes_.contains(stamp)) OG_TRY(objects().remove({&stamp, 1}));
  std::vector<std::string> keys;
  OG_TRY(objects().list("", [&](const ObjectInfo& object) {
    if (log_of_key(object.key)) keys.push_back(object.key);
    return Status();
  }));
  ends_.clear();
  return objects().remove(keys);
}

// Each file is replaced whole, by one that starts with the same bytes, so a mark stays true.
Status BackupPlace::copy_as_files(Log& source, Slot floor, Slot first, Slot last) {
  for (Slot file = first_slot_of_file(first); file <= last; file += kSlotsPerFile) {
    const auto writer = OG_TRY(objects().open_writer(slot_key(source.identity().log, file)));
    OG_TRY(visit_records(source, std::max(file, floor), std::min(last, file + kSlotsPerFile - 1),
                         [&](const std::vector<Record>& records) -> Status {
                           for (const Record& record : records)
                             OG_TRY(writer->append(record.bytes()));
                           return {};
                         }));
    OG_TRY(writer->finish());
  }
  return {};
}

Status BackupPlace::copy_as_objects(Log& source, Slot first, Slot last) {
  return visit_records(source, first, last, [&](const std::vector<Record>& records) -> Status {
    const auto store = [&](size_t index, size_t /*worker*/) {
      const Record& record = records[index];
      return objects().put(slot_key(source.identity().log, record.slot()), record.bytes());
    };
    if (!is_extended_) return parallel_for(records.size(), store);
    // A backup that is in use must never have a gap.
    for (size_t index = 0; index < records.size(); ++index) OG_TRY(store(index, 0));
    return {};
  });
}

}  // namespace omnigraph

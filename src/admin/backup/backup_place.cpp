#include "admin/backup/backup_place.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <optional>
#include <set>
#include <utility>

#include "admin/backup/backup.h"
#include "admin/backup/backup_turn.h"
#include "admin/log_survey.h"
#include "base/thread_pool.h"
#include "log/fields.h"
#include "log/layout.h"
#include "log/log_file.h"
#include "log/place_guard.h"
#include "log/staged_logs.h"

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

struct BackupRecord {
  Ulid graph;
  std::map<BranchId, Slot> promised;  // how far backups may have written each log
};

Result<std::optional<BackupRecord>> read_backup_record(ObjectStore& store) {
  Result<std::string> found = store.get(std::string(kBackupKey));
  if (!found && found.error().reason() == Reason::kNotFound) return std::nullopt;
  const std::string stored = OG_TRY(std::move(found));
  ByteReader in(OG_TRY(without_checksum(stored, kBackupKey)));
  BackupRecord record{.graph = in.fixed<Ulid>()};
  while (!in.at_end()) {
    const auto log = in.fixed<BranchId>();
    record.promised[log] = in.varint();
  }
  if (!in.ok()) return corrupt(kBackupKey, "the backup record is malformed");
  return record;
}

// What a backup leaves before it has written its record.
bool is_scratch_key(std::string_view key) {
  return key.starts_with(kTemporaryPrefix) || key == kBackupTurnKey;
}

Status check_place_is_empty(ObjectStore& store) {
  if (store.get(std::string(kStampKey))) return place_is_taken(store, kStampKey);
  return store.list("", [&](const ObjectInfo& object) {
    return is_scratch_key(object.key) ? Status() : place_is_taken(store, object.key);
  });
}

Result<std::vector<std::string>> keys_of_logs(ObjectStore& store) {
  std::vector<std::string> keys;
  OG_TRY(store.list("", [&](const ObjectInfo& object) {
    if (log_of_key(object.key)) keys.push_back(object.key);
    return Status();
  }));
  return keys;
}

// Each file is replaced whole, by one that starts with the same bytes, so a mark stays true.
Status copy_as_files(Log& source, Slot floor, Slot first, Slot last, ObjectStore& target) {
  for (Slot file = first_slot_of_file(first); file <= last; file += kSlotsPerFile) {
    const auto writer = OG_TRY(target.open_writer(slot_key(source.identity().log, file)));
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

Status copy_as_objects(Log& source, Slot first, Slot last, LogStore& target, bool is_in_use) {
  return visit_records(source, first, last, [&](const std::vector<Record>& records) -> Status {
    const auto store = [&](size_t index) {
      const Record& record = records[index];
      return target.objects().put(slot_key(source.identity().log, record.slot()), record.bytes());
    };
    if (!is_in_use) return target.objects().overlap(records.size(), store);
    // A backup that is in use must never have a gap.
    for (size_t index = 0; index < records.size(); ++index) OG_TRY(store(index));
    return {};
  });
}

}  // namespace

Result<bool> was_written_by_backup(ObjectStore& store, BranchId log, Slot slot) {
  const std::optional<BackupRecord> record = OG_TRY(read_backup_record(store));
  return !record || slot <= slot_in(record->promised, log);
}

Status verify_backup_record(ObjectStore& store) {
  OG_TRY(read_backup_record(store));
  return {};
}

Result<BackupPlace> BackupPlace::open(std::shared_ptr<ObjectStore> store,
                                      std::shared_ptr<Environment> environment, LogStore& source,
                                      const BackupCut& cut) {
  BackupPlace place;
  place.environment_ = std::move(environment);
  place.stamp_ = {source.stamp().graph, store->directory() ? LogKind::kFiles : LogKind::kObjects};
  if (!store->directory()) place.stamp_.copy = place.environment_->new_ulid();
  // Nothing is written to a place that is not ours, and nothing seen before our turn still counts.
  place.logs_ = place.logs_in(store);
  if (!OG_TRY(place.read_record())) {
    place.wait_for_old_processes();
    OG_TRY(place.read_record());
  }
  place.logs_ = place.logs_in(OG_TRY(take_backup_turn(std::move(store), place.environment_)));
  OG_TRY(place.read_record());
  OG_TRY(place.list_objects());

  const std::string staged_stamp = fmt::format("{}{}", kStagedPrefix, kStampKey);
  if (!place.sizes_.contains(kStampKey) && place.sizes_.contains(staged_stamp)) {
    OG_TRY(place.install_staged_logs());
    OG_TRY(place.list_objects());
  }
  if (place.sizes_.contains(kStampKey)) OG_TRY(place.compare_logs(source, cut));
  return place;
}

std::unique_ptr<LogStore> BackupPlace::logs_in(const std::shared_ptr<ObjectStore>& store) const {
  const auto directory = store->directory();
  return std::make_unique<LogStore>(
      store, environment_, directory ? local_disk(*directory, DiskWriters::kOnlyThisOne) : nullptr,
      stamp_, std::map<BranchId, std::string>());
}

Status BackupPlace::list_objects() {
  sizes_.clear();
  return objects().list("", [&](const ObjectInfo& object) {
    sizes_[object.key] = object.size;
    has_staged_logs_ |= object.key.starts_with(kStagedPrefix);
    return Status();
  });
}

Result<bool> BackupPlace::read_record() {
  std::optional<BackupRecord> record = OG_TRY(read_backup_record(objects()));
  if (!record) {
    OG_TRY(check_place_is_empty(objects()));
    return false;
  }
  if (record->graph != stamp_.graph) {
    return fail(Reason::kAlreadyExists, "'{}' holds a copy of another graph", objects().location());
  }
  promised_ = std::move(record->promised);
  return true;
}

Status BackupPlace::compare_logs(LogStore& source, const BackupCut& cut) {
  const FormatStamp stamp = OG_TRY(
      FormatStamp::decode(OG_TRY(objects().get(std::string(kStampKey))), objects().location()));
  const RetentionPtr retention = OG_TRY(logs_->retention().renew());
  if (stamp.logs != stamp_.logs) {
    return fail(Reason::kAlreadyExists,
                "'{}' was copied file by file from another kind of storage, so a backup cannot "
                "extend it; back up to a new place",
                objects().location());
  }
  std::set<BranchId> stored;
  for (const auto& [key, size] : sizes_) {
    if (const auto log = log_of_key(key); log && !retention->is_gone(*log)) stored.insert(*log);
  }

  const std::map<BranchId, Slot> wanted = cut.ends();
  const std::vector<BranchId> logs(stored.begin(), stored.end());
  std::mutex mutex;
  const auto compare = [&](size_t index) -> Status {
    const BranchId log = logs[index];
    const Suffix end =
        OG_TRY(logs_->open_log(log).unchecked().read_end(retention->stored_floor(log)));
    if (end.empty()) return {};
    const Slot slot = end.back().slot();
    if (slot > slot_in(promised_, log)) return backup_has_diverged(objects());
    // Two copies of a graph share its id, and may have gone different ways.
    if (slot >= cut.retention->stored_floor(log) &&
        (slot > slot_in(wanted, log) ||
         OG_TRY(source.open_log(log).unchecked().read(slot, slot))[0].hash() !=
             end.back().hash())) {
      return backup_has_diverged(objects());
    }
    const std::lock_guard lock(mutex);
    ends_[log] = slot;
    return {};
  };
  OG_TRY(slower_store(source.objects(), objects()).overlap(logs.size(), compare));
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
  out.fixed(stamp_.graph);
  for (const auto& [log, slot] : promised_) {
    out.fixed(log);
    out.varint(slot);
  }
  return objects().put(std::string(kBackupKey), with_checksum(std::move(bytes), kBackupKey));
}

Result<uint64_t> BackupPlace::copy_logs(LogStore& source, const BackupCut& cut) {
  const std::string unfinished(kUnfinishedKey);
  if (is_extended_) {
    OG_TRY(raise_format(objects()));
    OG_TRY(objects().put(unfinished, "\n"));
    const uint64_t records = OG_TRY(write_logs(source, cut, *logs_));
    OG_TRY(objects().remove({&unfinished, 1}));
    return records;
  }

  // The stamp comes last, so that half a copy is never taken for a graph.
  ends_.clear();
  if (!sizes_.contains(kStampKey)) {
    OG_TRY(remove_logs());
    const uint64_t records = OG_TRY(write_logs(source, cut, *logs_));
    OG_TRY(objects().put(std::string(kStampKey), stamp_.encode()));
    return records;
  }

  // After a cleanup the new logs need not continue the old, which stay until the new are whole.
  OG_TRY(discard_staged_logs());
  const auto staged = with_staged_logs(shared_objects());
  has_staged_logs_ = true;
  OG_TRY(staged->put(unfinished, "\n"));
  const uint64_t records = OG_TRY(write_logs(source, cut, *logs_in(staged)));
  OG_TRY(staged->put(std::string(kStampKey), stamp_.encode()));
  OG_TRY(install_staged_logs());
  return records;
}

Result<uint64_t> BackupPlace::write_logs(LogStore& source, const BackupCut& cut, LogStore& target) {
  const std::map<BranchId, Slot> wanted = cut.ends();
  std::atomic<uint64_t> records = 0;
  const auto write_log = [&](BranchId id) -> Status {
    const Slot floor = cut.retention->stored_floor(id);
    const Slot first = std::max(floor, slot_in(ends_, id) + 1);
    const Slot last = slot_in(wanted, id);
    if (first > last) return {};
    const LeasedLog log = source.open_log(id);
    const bool is_in_files = stamp_.logs == LogKind::kFiles && id != kRetentionLog;
    OG_TRY(is_in_files ? copy_as_files(log.unchecked(), floor, first, last, target.objects())
                       : copy_as_objects(log.unchecked(), first, last, target, is_extended_));
    // This is also what gives a file log its mark.
    const LeasedLog copy = target.open_log(id);
    OG_TRY(copy.unchecked().publish_hint(last, last));
    const Suffix end = OG_TRY(copy.unchecked().read_end(floor));
    if (end.empty() || end.back().slot() != last) return backup_has_diverged(objects());
    records += last - first + 1;
    return {};
  };
  for (const std::vector<BranchId>& logs : cut.generations()) {
    OG_TRY(slower_store(source.objects(), target.objects()).overlap(logs.size(), [&](size_t index) {
      return write_log(logs[index]);
    }));
  }
  return records.load();
}

Status BackupPlace::remove_logs() {
  std::vector<std::string> keys = OG_TRY(keys_of_logs(objects()));
  keys.emplace_back(kUnfinishedKey);
  return objects().remove(keys);
}

// Until those that had a graph open here have seen that its stamp is gone: at once on a local disk.
void BackupPlace::wait_for_old_processes() const {
  if (stamp_.logs == LogKind::kObjects) environment_->sleep(kPlaceLease);
}

Status BackupPlace::withdraw_stamp(ObjectStore& store) {
  const std::string stamp(kStampKey);
  OG_TRY(store.remove({&stamp, 1}));
  wait_for_old_processes();
  return {};
}

// Between the first step and the last, whoever opens the place reads the staged logs.
Status BackupPlace::install_staged_logs() {
  const auto staged = with_staged_logs(shared_objects());
  OG_TRY(withdraw_stamp(objects()));
  OG_TRY(remove_logs());
  const std::vector<std::string> keys = OG_TRY(keys_of_logs(*staged));
  OG_TRY(objects().overlap(
      keys.size(), [&](size_t index) { return copy_object(*staged, objects(), keys[index]); }));
  OG_TRY(copy_object(*staged, objects(), std::string(kStampKey)));
  // The old ones are tied to the stamp that has gone.
  logs_ = logs_in(shared_objects());
  return {};
}

Status BackupPlace::discard_staged_logs() {
  if (!std::exchange(has_staged_logs_, false)) return {};
  OG_TRY(withdraw_stamp(*with_staged_logs(shared_objects())));
  std::vector<std::string> keys;
  OG_TRY(objects().list(std::string(kStagedPrefix), [&](const ObjectInfo& object) {
    keys.push_back(object.key);
    return Status();
  }));
  return objects().remove(keys);
}

}  // namespace omnigraph

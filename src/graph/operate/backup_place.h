#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/hash_map.h"
#include "graph/operate/backup_cut.h"
#include "log/log_store.h"

namespace omnigraph {

inline constexpr std::string_view kBackupKey = "backup";

// kCorrupt if the record is damaged. A graph that is no copy has none.
Status verify_backup_record(ObjectStore& store);

// The place that a backup goes to: empty, or holding an earlier backup of the same graph, whole or
// cut short. See docs/formats/backup-record.md.
class BackupPlace {
 public:
  // Refuses any other place with kAlreadyExists, and so a copy that has been written to since.
  static Result<BackupPlace> open(std::shared_ptr<ObjectStore> store,
                                  std::shared_ptr<Environment> environment, LogStore& source,
                                  const BackupCut& cut);

  ObjectStore& objects() const { return logs_->objects(); }
  const std::shared_ptr<ObjectStore>& shared_objects() const { return logs_->shared_objects(); }
  // By key, as they were when the place was opened.
  const StringMap<uint64_t>& sizes() const { return sizes_; }
  // Whether the logs there only lack later records. Otherwise they are written afresh.
  bool is_extended() const { return is_extended_; }

  // Marks the place as this graph's backup. Comes before any other write.
  Status claim(const BackupCut& cut);
  // Copies the logs, once all that they name is there, and returns the number of records.
  Result<uint64_t> copy_logs(LogStore& source, const BackupCut& cut);

 private:
  BackupPlace() = default;

  Status read_record();
  Status compare_logs(LogStore& source, const BackupCut& cut);
  Status remove_logs();
  Status copy_as_files(Log& source, Slot floor, Slot first, Slot last);
  Status copy_as_objects(Log& source, Slot first, Slot last);

  std::unique_ptr<LogStore> logs_;
  StringMap<uint64_t> sizes_;
  std::map<BranchId, Slot> promised_;  // how far backups have written, or may have
  std::map<BranchId, Slot> ends_;
  bool is_extended_ = false;
};

}  // namespace omnigraph

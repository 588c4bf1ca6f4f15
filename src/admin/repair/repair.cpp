#include "admin/repair/repair.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "admin/backup/backup.h"
#include "admin/backup/backup_place.h"
#include "admin/log_survey.h"
#include "admin/reachable.h"
#include "admin/repair/refold.h"
#include "admin/rewrite/history_rewrite.h"
#include "branch/context.h"
#include "log/layout.h"
#include "search/upkeep/search_indexes.h"

namespace omnigraph {
namespace {

// Damage that one step of a repair runs into is for the next verification to report.
Status ignoring_damage(const Status& status) { return Verification().note(status); }

Status rewrite_hint(LogStore& logs, const std::string& key) {
  // Reading a file log's end writes its mark afresh.
  LeasedLog log = logs.open_log(*log_of_key(key));
  const Suffix end = OG_TRY(log.read_end());
  if (end.empty()) return logs.objects().remove({&key, 1});
  return log.unchecked().publish_hint(end.back().slot(), end.back().slot());
}

// A backup that has been written to has other records in the same slots. One of those would pass
// for the lost record, and make the sound ones around it look like damage.
Result<bool> fits_in_log(Graph& graph, Graph& backup, BranchId log, Slot slot) {
  const auto record_of = [log](Graph& holder, Slot wanted) -> Result<std::optional<Record>> {
    if (wanted == 0) return std::nullopt;
    auto records = holder.context().logs->open_log(log).unchecked().read(wanted, wanted);
    if (!records && records.error().reason() == Reason::kCorrupt) return std::nullopt;
    return OG_TRY(std::move(records)).front();
  };
  if (OG_TRY(record_of(graph, slot))) return false;
  const std::optional<Record> copy = OG_TRY(record_of(backup, slot));
  if (!copy) return false;
  // The log goes on from the archive's last record, and not from the one that it has replaced.
  const RetentionPtr retention = OG_TRY(graph.context().logs->retention().current());
  if (const ArchivedLog* archived = retention->rewrite.archive_of(log);
      archived != nullptr && slot <= archived->last + 1) {
    const Ulid copied = OG_TRY(backup.context().logs->retention().current())->rewrite.id;
    return copied == retention->rewrite.id ? was_written_by_backup(backup.objects(), log, slot)
                                           : false;
  }
  const std::optional<Record> before = OG_TRY(record_of(graph, slot - 1));
  if (before && before->hash() != copy->previous()) return false;
  // The next record holds this one's hash.
  if (const auto after = OG_TRY(record_of(graph, slot + 1)))
    return after->previous() == copy->hash();
  return was_written_by_backup(backup.objects(), log, slot);
}

// A file of a log is still being appended to, and a backup may have cut it short.
Status restore_object(Graph& graph, Graph& backup, const std::string& key) {
  const std::optional<BranchId> log = log_of_key(key);
  const bool involves_files = graph.context().is_local() || backup.context().is_local();
  if (log && log != kRetentionLog && involves_files) return {};
  const std::optional<Slot> slot = slot_of_name(key.substr(key.rfind('/') + 1));
  if (log && slot && !OG_TRY(fits_in_log(graph, backup, *log, *slot))) return {};
  const Status copied = copy_object(backup.objects(), graph.objects(), key);
  return copied || copied.error().reason() == Reason::kNotFound ? Status() : copied;
}

Status mend(Graph& graph, Graph* backup, const Verification& found) {
  const std::shared_ptr<Graph> survey = OG_TRY(open_for_survey(graph));
  std::vector<std::string> useless;
  for (const auto& [key, problem] : found.problems) {
    if (problem.reason() != Reason::kCorrupt) continue;
    if (is_hint_key(key)) {
      OG_TRY(ignoring_damage(rewrite_hint(*survey->context().logs, key)));
    } else if (key.starts_with(kIndexesPrefix)) {
      // An index's body has its head's key and a suffix, and neither is of use alone.
      const std::string head = key.substr(0, key.find('-', key.find('.')));
      OG_TRY(survey->objects().list(head, [&](const ObjectInfo& part) {
        useless.push_back(part.key);
        return Status();
      }));
    } else if (key == kBackupKey) {
      // Nothing else says how far backups wrote here, so the copy becomes a graph of its own.
      useless.push_back(key);
    } else if (backup != nullptr) {
      OG_TRY(restore_object(*survey, *backup, key));
    }
  }
  // No query needs an index, so one that only older commits used is not built again.
  OG_TRY(survey->objects().remove(useless));
  return ignoring_damage(refold_segments(
      *survey, [&](const SegmentRef& segment) { return found.problems.contains(segment.key()); }));
}

}  // namespace

Result<RepairReport> repair_graph(Graph& graph, Graph* backup, const Interrupt& interrupt) {
  if (backup != nullptr && backup->id() != graph.id()) {
    return fail(Reason::kInvalidInput, "'{}' is a copy of another graph",
                backup->objects().location());
  }
  RepairReport report;
  report.after = OG_TRY(verify_graph(graph, interrupt));
  // Mending one object may bring into view others that it hid.
  for (bool has_progress = true; has_progress && !report.after.problems.empty();) {
    OG_TRY(mend(graph, backup, report.after));
    const Verification before = std::exchange(report.after, OG_TRY(verify_graph(graph, interrupt)));
    has_progress = false;
    for (const auto& [key, problem] : before.problems) {
      if (report.after.problems.contains(key) || std::ranges::count(report.repaired, key) > 0)
        continue;
      report.repaired.push_back(key);
      has_progress = true;
    }
  }
  OG_TRY(ignoring_damage(rebuild_search_indexes(graph, interrupt)));
  return report;
}

}  // namespace omnigraph

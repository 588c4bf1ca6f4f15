#include "admin/backup/backup.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "admin/backup/backup_place.h"
#include "base/limits.h"
#include "base/thread_pool.h"
#include "branch/anchor.h"
#include "branch/branch_table.h"
#include "log/archive.h"
#include "log/layout.h"
#include "segment/segment.h"

namespace omnigraph {
namespace {

constexpr int kMostBackupAttempts = 5;
constexpr uint64_t kCopyChunkBytes = 8 * kMiB;
// With the parts of its upload that are in flight.
constexpr uint64_t kMostBytesOfOneCopy = 8 * kCopyChunkBytes;

class Backup {
 public:
  Backup(Graph& survey, BackupCut cut, BackupPlace place, const Interrupt& interrupt)
      : graph_(survey),
        context_(survey.context()),
        cut_(std::move(cut)),
        place_(std::move(place)),
        interrupt_(interrupt) {}

  Result<BackupReport> run() {
    const Reachable reachable = OG_TRY(find_reachable(graph_, *cut_.retention, cut_.branches));
    OG_TRY(list_needed_objects(reachable));
    OG_TRY(place_.claim(cut_));
    OG_TRY(copy_missing_objects());
    report_.objects_copied = missing_.size();
    OG_TRY(store_anchors(reachable));
    // The cut's entries name other segments than those that were read from a later archive.
    if (context_.logs->retention().known()->rewrite.epoch != cut_.retention->rewrite.epoch) {
      return fail(Reason::kOverloaded, "a purge or a cleanup has rewritten history");
    }
    report_.entries_copied = OG_TRY(place_.copy_logs(*context_.logs, cut_));
    if (place_.may_hold_garbage()) OG_TRY(remove_what_cleanup_removed());
    OG_TRY(place_.discard_staged_logs());
    for (const KeptLog& log : cut_.branches) {
      const BranchState& head = *log.head->state;
      if (log.head->sealed_at || is_hidden_name(head.branch)) continue;
      report_.heads[head.branch] = head.commit.id;
    }
    return std::move(report_);
  }

 private:
  struct Missing {
    std::string key;
    uint64_t size = 0;
    std::optional<SegmentRef> segment;
    std::optional<BlobObject> blob;
  };

  // Returns whether the backup lacks it.
  bool need(const std::string& key, std::optional<uint64_t> size = {}) {
    needed_.insert(key);
    const auto stored = place_.sizes().find(key);
    return stored == place_.sizes().end() || (size && stored->second != *size);
  }

  Status list_needed_objects(const Reachable& reachable) {
    for (const auto& [id, segment] : reachable.segments) {
      if (need(segment.key(), segment.size_bytes))
        missing_.push_back({segment.key(), segment.size_bytes, segment});
    }
    for (const CatalogRun& run : cut_.catalog->runs) {
      if (need(run.key())) missing_.push_back({run.key()});
    }
    need_archives();
    OG_TRY(graph_.objects().list(std::string(kIndexesPrefix), [&](const ObjectInfo& index) {
      const auto segment = id_in_key(index.key, kIndexesPrefix);
      if (segment && reachable.segments.contains(*segment) && need(index.key, index.size)) {
        missing_.push_back({index.key, index.size});
      }
      return Status();
    }));
    if (place_.may_hold_garbage()) need_directories_of_other_builds();
    for (const auto& [id, blob] : reachable.blobs) {
      if (need(blob.key(), blob.stored_size()))
        missing_.push_back({blob.key(), blob.stored_size(), {}, blob});
    }
    return {};
  }

  // Choosing the cut has read and checked their records.
  void need_archives() {
    const RetentionRecord& retention = *cut_.retention;
    for (const auto& [log, archived] : retention.rewrite.logs) {
      const Slot floor = retention.floor_slot(log);
      for (auto part = ArchivePart::holding(log, retention.rewrite.id, floor);
           std::max(part.first, floor) <= archived.last; part.first += kSlotsPerArchive) {
        if (need(part.key())) missing_.push_back({part.key(), kCopyChunkBytes});
      }
    }
  }

  // Two builds of one index have directories of the same key and size, each naming its own data.
  // The copy's must not outlive data that the graph lacks, which is about to be removed.
  void need_directories_of_other_builds() {
    for (const auto& [key, size] : place_.sizes()) {
      if (!key.starts_with(kIndexesPrefix) || needed_.contains(key)) continue;
      const std::string directory = key.substr(0, key.rfind('-'));
      if (needed_.contains(directory) &&
          std::ranges::find(missing_, directory, &Missing::key) == missing_.end()) {
        missing_.push_back({directory});
      }
    }
  }

  Status copy_missing_objects() {
    ObjectStore& slower = slower_store(graph_.objects(), place_.objects());
    if (slower.directory()) {
      return context_.environment.threads().parallel_for(
          missing_.size(), [&](size_t index, size_t /*worker*/) { return copy(missing_[index]); });
    }
    std::vector<uint64_t> sizes;
    sizes.reserve(missing_.size());
    for (const Missing& object : missing_)
      sizes.push_back(std::min(object.size, kMostBytesOfOneCopy));
    return overlap_within(slower, sizes, 4 * kMostBytesOfOneCopy,
                          [&](size_t index) { return copy(missing_[index]); });
  }

  Status copy(const Missing& object) {
    OG_TRY(interrupt_.check());
    if (object.segment) OG_TRY(context_.segments->open(*object.segment)->verify());
    if (object.blob) OG_TRY(verify_blob_object(graph_.objects(), *object.blob, interrupt_));
    const Status copied = copy_object(graph_.objects(), place_.objects(), object.key);
    // An index is optional, and a repair may have removed it since it was listed.
    const bool is_index = object.key.starts_with(kIndexesPrefix);
    return !copied && is_index && copied.error().reason() == Reason::kNotFound ? Status() : copied;
  }

  // Written from the states, since a cleanup that is under way may not have stored them yet.
  Status store_anchors(const Reachable& reachable) {
    const Ulid rewrite = cut_.retention->rewrite.id;
    std::vector<CommitPosition> anchors;
    for (const CommitPosition position : reachable.anchors) {
      if (need(anchor_key(position, rewrite))) anchors.push_back(position);
    }
    std::vector<BranchId> origins;
    for (const BranchId branch : reachable.origins) {
      if (need(origin_key(branch))) origins.push_back(branch);
    }
    ObjectStore& slower = slower_store(graph_.objects(), place_.objects());
    OG_TRY(slower.overlap(anchors.size(), [&](size_t index) -> Status {
      return write_anchor(place_.objects(), rewrite, anchors[index],
                          OG_TRY(make_anchor(graph_, anchors[index])));
    }));
    return slower.overlap(origins.size(), [&](size_t index) -> Status {
      return write_origin(place_.objects(), origins[index], OG_TRY(graph_.origin(origins[index])));
    });
  }

  Status remove_what_cleanup_removed() {
    std::vector<std::string> keys;
    for (const auto& [key, size] : place_.sizes()) {
      const auto branch = branch_of_key(key);
      const bool is_ours = key.starts_with(kSegmentsPrefix) || key.starts_with(kIndexesPrefix) ||
                           key.starts_with(kBlobsPrefix) || key.starts_with(kCatalogRunsPrefix) ||
                           key.starts_with(kTemporaryPrefix) || ArchivePart::of_key(key) ||
                           position_of_anchor(key) || (branch && key == origin_key(*branch));
      if (is_ours && !needed_.contains(key)) keys.push_back(key);
    }
    report_.objects_removed = keys.size();
    return place_.objects().remove(keys);
  }

  Graph& graph_;
  GraphContext& context_;
  BackupCut cut_;
  BackupPlace place_;
  const Interrupt& interrupt_;
  StringSet needed_;
  std::vector<Missing> missing_;
  BackupReport report_;
};

Result<BackupReport> back_up_once(Graph& survey, const RetentionPtr& retention,
                                  const std::shared_ptr<ObjectStore>& destination,
                                  const Interrupt& interrupt) {
  LogStore& logs = *survey.context().logs;
  BackupCut cut = OG_TRY(choose_backup_cut(survey, retention));
  // Its fences would refer to a retention record that the copy lacks.
  if (OG_TRY(logs.retention().renew())->epoch != retention->epoch) {
    return fail(Reason::kOverloaded, "a cleanup has begun");
  }
  BackupPlace place =
      OG_TRY(BackupPlace::open(destination, survey.context().options.environment, logs, cut));
  return Backup(survey, std::move(cut), std::move(place), interrupt).run();
}

}  // namespace

ObjectStore& slower_store(ObjectStore& from, ObjectStore& to) { return to.directory() ? from : to; }

Status copy_object(ObjectStore& from, ObjectStore& to, const std::string& key) {
  std::string chunk = OG_TRY(from.read({key, ByteRange{0, kCopyChunkBytes}}));
  if (chunk.size() < kCopyChunkBytes) return to.put(key, chunk);
  const std::unique_ptr<ObjectWriter> writer = OG_TRY(to.open_writer(key));
  for (uint64_t offset = 0; !chunk.empty();) {
    OG_TRY(writer->append(chunk));
    offset += chunk.size();
    chunk = OG_TRY(from.read({key, ByteRange{offset, kCopyChunkBytes}}));
  }
  return writer->finish();
}

Result<BackupReport> back_up(Graph& graph, const std::shared_ptr<ObjectStore>& destination,
                             const Interrupt& interrupt) {
  // Each attempt keeps the segments that those before it copied.
  for (int attempt = 0; attempt < kMostBackupAttempts; ++attempt) {
    const std::shared_ptr<Graph> survey = OG_TRY(open_for_survey(graph));
    Retention& retention = survey->context().logs->retention();
    const RetentionPtr record = OG_TRY(retention.renew());
    Result<BackupReport> report = back_up_once(*survey, record, destination, interrupt);
    if (report || OG_TRY(retention.renew())->epoch == record->epoch) return report;
  }
  return fail(Reason::kOverloaded, "cleanups kept removing what was being copied; try again");
}

}  // namespace omnigraph

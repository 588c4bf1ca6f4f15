#include "admin/cleanup/garbage.h"

#include <algorithm>
#include <utility>

#include "branch/anchor.h"
#include "branch/clock.h"
#include "branch/context.h"
#include "branch/pin.h"
#include "log/archive.h"
#include "log/layout.h"
#include "log/log_file.h"

namespace omnigraph {

using namespace std::chrono_literals;

Result<Inventory> Inventory::take(Graph& graph, RetentionPtr before) {
  ObjectStore& store = graph.objects();
  Inventory inventory;
  inventory.logs_ = graph.context().logs->stamp().logs;
  inventory.already_condemned_ = OG_TRY(graph.context().logs->retention().condemned_keys(*before));
  inventory.lease_ = graph.context().logs->retention().lease();
  inventory.before_ = std::move(before);
  OG_TRY(store.list("", [&](const ObjectInfo& object) {
    inventory.objects_.push_back(object);
    return Status();
  }));

  // Listed again, afterwards: a load takes its pin before it writes any segment.
  std::vector<std::string> holds;
  for (const std::string_view prefix : {kPinsPrefix, kNoticesPrefix}) {
    OG_TRY(store.list(std::string(prefix), [&](const ObjectInfo& object) {
      if (id_in_key(object.key, prefix)) holds.push_back(object.key);
      return Status();
    }));
  }
  inventory.now_ = graph.context().now();
  for (const std::string& key : holds) {
    auto& since = inventory.pinned_since_milliseconds_;
    if (!OG_TRY(is_still_held(store, key, inventory.now_))) {
      inventory.lapsed_.insert(key);
    } else if (const auto pin = id_in_key(key, kPinsPrefix)) {
      since = std::min(since.value_or(pin->milliseconds()), pin->milliseconds());
    }
  }
  return inventory;
}

bool Inventory::predates_purge(Microseconds time, Microseconds margin) const {
  // A time that has yet to come was given by a wrong clock.
  return before_->swept_purge < before_->last_purge &&
         (time <= before_->rewrite.time + margin || time > now_);
}

bool Inventory::is_first_since_purge() const {
  return before_->last_purge > 0 && before_->epoch == before_->last_purge;
}

bool Inventory::is_unreachable(const ObjectInfo& object, const Reachable& reachable,
                               const CatalogRoot& catalog) const {
  const std::string& key = object.key;
  // An index belongs to the segment whose id it starts with.
  for (const std::string_view prefix : {kSegmentsPrefix, kIndexesPrefix, kBlobsPrefix}) {
    const auto id = id_in_key(key, prefix);
    if (!id) continue;
    // Its writer's clock may have been ahead, so the store's is asked too.
    const Microseconds written =
        std::min<Microseconds>(std::chrono::milliseconds(id->milliseconds()), object.modified);
    // Until its lease is up, a process may still fold or compact the rows from before a purge.
    const Microseconds margin = prefix == kBlobsPrefix ? 0us : lease_ + kClockTolerance;
    const bool is_pinned = pinned_since_milliseconds_ &&
                           id->milliseconds() >= *pinned_since_milliseconds_ &&
                           !is_first_since_purge() && !predates_purge(written, margin);
    const bool is_named =
        prefix == kBlobsPrefix ? reachable.blobs.contains(*id) : reachable.segments.contains(*id);
    return !is_named && (!is_pinned || already_condemned_.contains(key));
  }
  if (const auto id = id_in_key(key, kCatalogRunsPrefix)) {
    return std::ranges::find(catalog.runs, *id, &CatalogRun::id) == catalog.runs.end();
  }
  // Of an earlier rewrite, or of one that this cleanup's record will keep from coming into force.
  if (const auto part = ArchivePart::of_key(key)) return part->rewrite != before_->rewrite.id;
  if (const auto anchored = position_of_anchor(key)) {
    if (key != anchor_key(*anchored, before_->rewrite.id)) return true;
    // One above the published floor is the work of a cleanup that may be about to raise it.
    return !before_->keeps(*anchored) && !reachable.anchors.contains(*anchored);
  }
  const auto branch = branch_of_key(key);
  return branch && key == origin_key(*branch) && before_->is_gone(*branch) &&
         !reachable.origins.contains(*branch);
}

std::vector<ObjectInfo> Inventory::unreachable(const Reachable& reachable,
                                               const CatalogRoot& catalog) const {
  std::vector<ObjectInfo> found;
  for (const ObjectInfo& object : objects_) {
    if (is_unreachable(object, reachable, catalog)) found.push_back(object);
  }
  return found;
}

bool Inventory::is_obsolete(const ObjectInfo& object, const RetentionRecord& retention) const {
  const std::string_view key = object.key;
  if (key.starts_with(kTemporaryPrefix)) {
    return predates_purge(object.modified) ||
           now_ - object.modified >
               (pinned_since_milliseconds_ ? Microseconds(1h) : Microseconds(1min));
  }
  // Servers write these again when they need them.
  if (key.starts_with(kFleetPrefix)) return now_ - object.modified > 1h;
  const auto log = key.starts_with(log_prefix(kCatalogLog)) ? kCatalogLog : branch_of_key(key);
  if (!log) return lapsed_.contains(key);
  if (const auto part = ArchivePart::of_key(key)) {
    const ArchivedLog* archived = retention.rewrite.archive_of(*log);
    if (archived == nullptr || part->rewrite != retention.rewrite.id) return false;
    return std::min(part->first + kSlotsPerArchive - 1, archived->last) <
           retention.floor_slot(*log);
  }
  const std::string prefix = log_prefix(*log);
  if (retention.is_gone(*log)) {
    return key.starts_with(prefix) || key == hint_key(*log) || key == turn_key(*log);
  }
  const auto slot =
      key.starts_with(prefix) ? slot_of_name(key.substr(prefix.size())) : std::nullopt;
  const Slot slots_held = logs_ == LogKind::kFiles ? kSlotsPerFile : 1;
  return slot && *slot + slots_held <= retention.stored_floor(*log);
}

std::vector<ObjectInfo> Inventory::obsolete(const RetentionRecord& retention) const {
  std::vector<ObjectInfo> found;
  for (const ObjectInfo& object : objects_) {
    if (is_obsolete(object, retention)) found.push_back(object);
  }
  return found;
}

std::vector<std::string> Inventory::condemned_lists() const {
  std::vector<std::string> keys;
  for (const ObjectInfo& object : objects_) {
    if (id_in_key(object.key, kCondemnedPrefix)) keys.push_back(object.key);
  }
  return keys;
}

}  // namespace omnigraph

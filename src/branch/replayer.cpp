#include "branch/replayer.h"

#include <algorithm>
#include <span>

#include "base/exceptions.h"
#include "branch/anchor.h"
#include "branch/checkpoint.h"
#include "log/layout.h"

namespace omnigraph {
namespace {

constexpr size_t kRecentViews = 8;
constexpr size_t kEntryCacheBytes = 8 * kMiB;

size_t cached_size(const Entry& entry) {
  return sizeof(Entry) + entry.checkpoint.size() + entry.change_bytes() +
         entry.commits.size() * sizeof(EntryCommit);
}

void append_entries(std::vector<EntryPtr>& into, const std::vector<EntryPtr>& more) {
  into.insert(into.end(), more.begin(), more.end());
}

}  // namespace

ViewPtr ViewCell::get() const {
  const std::lock_guard lock(mutex_);
  return view_;
}

ViewPtr ViewCell::offer(ViewPtr view) {
  const std::lock_guard lock(mutex_);
  const auto age = [](const View& one) { return std::pair(one.state->rewrite, one.slot); };
  // A branch's creator that stalls across a rewrite offers its empty view late, with the new label.
  if (!view_ || (age(*view_) < age(*view) && view_->slot <= view->slot)) view_.swap(view);
  return view_;
}

std::shared_ptr<ViewCell> Replayer::track(BranchId branch, std::shared_ptr<ViewCell> cell) {
  const std::lock_guard lock(mutex_);
  if (open_.size() >= sweep_at_) {
    std::erase_if(open_, [](const auto& open) { return open.second.expired(); });
    sweep_at_ = 2 * open_.size() + 16;
  }
  std::weak_ptr<ViewCell>& open = open_[branch];
  if (auto earlier = open.lock()) return earlier;
  open = cell;
  return cell;
}

Result<RetentionPtr> Replayer::retention() {
  RetentionPtr record = OG_TRY(logs_->retention().current());
  const std::lock_guard lock(mutex_);
  if (record->rewrite.epoch > rewrite_) {
    rewrite_ = record->rewrite.epoch;
    recent_views_.clear();
    cached_entries_.clear();
    cache_order_.clear();
    cached_bytes_ = 0;
  }
  return record;
}

ViewPtr Replayer::open_view(BranchId branch) {
  const uint64_t rewrite = known_rewrite();
  const std::lock_guard lock(mutex_);
  const auto open = open_.find(branch);
  const auto cell = open == open_.end() ? nullptr : open->second.lock();
  ViewPtr view = cell ? cell->get() : nullptr;
  return view && view->state->rewrite == rewrite ? view : nullptr;
}

Result<std::vector<EntryPtr>> Replayer::decode(BranchId branch,
                                               const std::vector<Record>& records) const {
  std::vector<EntryPtr> decoded;
  decoded.reserve(records.size());
  for (const Record& record : records) {
    const std::string object = logs_->object_name(branch, record.slot());
    decoded.push_back(std::make_shared<Entry>(OG_TRY(Entry::from_record(branch, record, object))));
  }
  // Entries that follow a rewrite do not fit on what was read before it, so even a process whose
  // lease is still good must hear of it first.
  if (!decoded.empty() && decoded.back()->format > 1 &&
      decoded.back()->epoch > logs_->retention().known()->epoch) {
    OG_TRY(logs_->retention().at_least(decoded.back()->epoch));
  }
  return decoded;
}

Status Replayer::apply(View& view, const std::vector<EntryPtr>& entries, uint32_t last_index) {
  for (const EntryPtr& entry : entries) {
    OG_TRY(view.apply(entry, entry == entries.back() ? last_index : kWholeEntry,
                      logs_->object_name(entry->branch, entry->slot)));
    // What a reader replays is what the writer built.
    OG_ASSERT(view.slot == entry->slot && view.hash == entry->hash);
    OG_ASSERT(view.is_mid_entry() || view.state->commit.version == entry->version);
  }
  return {};
}

Result<View> Replayer::start_of(const std::vector<EntryPtr>& entries) {
  const Entry& last = *entries.back();
  const ReplayBase& base = last.base;
  // A whole tail: every entry since the checkpoint, and no other.
  OG_ASSERT(entries.front()->slot == base.covered_slot + 1);
  OG_ASSERT(entries.size() == last.slot - base.covered_slot);
  if (base.origin) {
    const ViewPtr parent = OG_TRY(view_at(*base.origin, Need::kEvenIfDropped));
    return View::forked(*parent, *base.origin, last.branch, last.branch_name);
  }
  if (base.checkpoint_slot == 0) return View::empty(segments_, known_rewrite());

  const Entry& carrier = *entries[base.checkpoint_slot - base.covered_slot - 1];
  if (carrier.base != base) {
    return corrupt(logs_->object_name(last.branch, last.slot),
                   fmt::format("entry {} builds on a checkpoint that does not exist", last.slot));
  }
  View view = OG_TRY(decode_checkpoint(
      segments_, carrier.checkpoint, {last.branch, base.covered_slot, kWholeEntry},
      logs_->object_name(last.branch, carrier.slot), known_rewrite()));
  view.hash = entries.front()->previous_hash;
  return view;
}

Result<ViewPtr> Replayer::catch_up(LeasedLog& log, const ViewPtr& known, const Suffix& news) {
  const BranchId branch = log.unchecked().identity().log;
  OG_ASSERT(!news.empty() && news.back().slot() - news.front().slot() + 1 == news.size());
  std::vector<EntryPtr> fresh = OG_TRY(decode(branch, news));
  const ReplayBase base = fresh.back()->base;
  const Slot first = fresh.front()->slot;
  const bool continues = known && known->slot + 1 == first;
  if (continues && known->base == base) {
    View view = *known;
    OG_TRY(apply(view, fresh));
    return std::make_shared<View>(std::move(view));
  }

  std::vector<EntryPtr> tail;
  if (first <= base.covered_slot + 1) {
    std::erase_if(fresh, [&](const EntryPtr& entry) { return entry->slot <= base.covered_slot; });
  } else if (continues && known->base.covered_slot <= base.covered_slot) {
    tail = known->tail_after(base.covered_slot);
  } else {
    tail = OG_TRY(decode(branch, OG_TRY(log.read(base.covered_slot + 1, first - 1))));
  }
  append_entries(tail, fresh);
  View view = OG_TRY(start_of(tail));
  OG_TRY(apply(view, tail));
  return std::make_shared<View>(std::move(view));
}

Result<ViewPtr> Replayer::view_at(CommitPosition position, Need need) {
  return under_one_rewrite(
      [&](const RetentionRecord& retention) { return view_under(retention, position, need); });
}

Result<ViewPtr> Replayer::view_under(const RetentionRecord& retention, CommitPosition position,
                                     Need need) {
  if (retention.keeps(position)) {
    auto view = replay_to(position, Need::kIfKept);
    if (view || view.error().reason() != Reason::kHistoryDropped) return view;
    // Cleanup anchors the start of every branch of which it keeps a commit.
    const std::string* start = view.error().details()["object"].as_string();
    if (start != nullptr && OG_TRY(logs_->retention().renew())->keeps(position)) {
      return corrupt(*start, "it is missing");
    }
  }
  auto anchor = OG_TRY(read_anchor(segments_, retention.rewrite, position));
  if (!anchor && need == Need::kEvenIfDropped && retention.rewrite.can_replay(position)) {
    // If there is still no anchor afterwards, nothing had been removed when these were read.
    auto view = replay_to(position, need);
    anchor = OG_TRY(read_anchor(segments_, retention.rewrite, position));
    if (!anchor && (view || view.error().reason() != Reason::kCorrupt)) return view;
  }
  if (anchor) return std::make_shared<View>(std::move(anchor->view));
  const Error dropped = make_error(Reason::kHistoryDropped, "cleanup has dropped entry {} of '{}'",
                                   position.slot, log_prefix(position.branch));
  return Failure(need == Need::kIfKept
                     ? dropped
                     : dropped.with("object", anchor_key(position, retention.rewrite.id)));
}

Result<ViewPtr> Replayer::replay_to(CommitPosition position, Need need) {
  const auto [branch, slot, index] = position;
  const uint64_t rewrite = OG_TRY(retention())->rewrite.epoch;
  if (ViewPtr open = open_view(branch); open && open->state->position == position) return open;
  if (ViewPtr recent = recent_view_at(position)) return recent;

  const EntryPtr last = OG_TRY(find_entries(branch, slot, slot, need)).front();
  const ViewPtr near = recent_view_before(position, last->base);
  const Slot first =
      !near ? last->base.covered_slot + 1 : near->slot + (near->is_mid_entry() ? 0 : 1);
  std::vector<EntryPtr> tail = OG_TRY(find_entries(branch, first, slot - 1, need));
  if (first <= slot) tail.push_back(last);
  View view = near ? *near : OG_TRY(start_of(tail));
  OG_TRY(apply(view, tail, index));

  auto result = std::make_shared<const View>(std::move(view));
  if (const std::lock_guard lock(mutex_); need == Need::kIfKept && rewrite == rewrite_) {
    if (recent_views_.size() == kRecentViews) recent_views_.pop_back();
    recent_views_.push_front(result);
  }
  return result;
}

ViewPtr Replayer::recent_view_at(CommitPosition position) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find_if(recent_views_, [&](const ViewPtr& view) {
    // After an entry's last commit, a view's position is that of the whole entry.
    const BranchState& state = *view->state;
    return state.position == position ||
           (position_of(state.commit.id) == position && state.position.branch == position.branch &&
            state.position.slot == position.slot);
  });
  if (found == recent_views_.end()) return nullptr;
  std::rotate(recent_views_.begin(), found, found + 1);
  return recent_views_.front();
}

ViewPtr Replayer::recent_view_before(CommitPosition position, const ReplayBase& base) {
  const std::lock_guard lock(mutex_);
  ViewPtr best;
  for (const ViewPtr& view : recent_views_) {
    const CommitPosition at = view->state->position;
    if (at.branch == position.branch && at <= position && view->base == base &&
        (!best || best->state->position < at)) {
      best = view;
    }
  }
  return best;
}

Result<std::vector<EntryPtr>> Replayer::entries(BranchId branch, Slot first, Slot last, Need need) {
  return under_one_rewrite(
      [&](const RetentionRecord&) { return find_entries(branch, first, last, need); });
}

Result<std::vector<EntryPtr>> Replayer::find_entries(BranchId branch, Slot first, Slot last,
                                                     Need need) {
  const ViewPtr open = open_view(branch);
  std::vector<EntryPtr> found;
  for (Slot slot = first; slot <= last;) {
    if (EntryPtr entry = cached_entry(open, branch, slot)) {
      found.push_back(std::move(entry));
      ++slot;
      continue;
    }
    Slot end = last;
    while (end > slot && cached_entry(open, branch, end)) --end;
    const std::vector<EntryPtr> more = OG_TRY(
        need == Need::kIfKept ? read_or_join(branch, slot, end) : read(branch, slot, end, need));
    append_entries(found, more);
    slot += more.size();
  }
  return found;
}

Result<std::vector<EntryPtr>> Replayer::read(BranchId branch, Slot first, Slot last, Need need) {
  const uint64_t rewrite = known_rewrite();
  LeasedLog log = logs_->open_log(branch);
  std::vector<EntryPtr> entries =
      OG_TRY(decode(branch, OG_TRY(need == Need::kIfKept ? log.read(first, last)
                                                         : log.read_even_if_dropped(first, last))));
  if (need == Need::kIfKept) cache(entries, rewrite);
  return entries;
}

Result<std::vector<EntryPtr>> Replayer::read_or_join(BranchId branch, Slot first, Slot last) {
  std::unique_lock lock(mutex_);
  // A reading may have ended since the caller looked.
  if (const auto cached = cached_entries_.find({branch, first}); cached != cached_entries_.end()) {
    return std::vector{cached->second};
  }
  // Waiting for one that has only some of them could lead from one short reading to the next.
  const auto under_way = std::ranges::find_if(readings_, [&](const auto& reading) {
    return reading->rewrite == rewrite_ && reading->branch == branch && reading->first <= first &&
           last <= reading->last;
  });
  if (under_way != readings_.end()) {
    const std::shared_ptr<const Reading> theirs = *under_way;
    scheduler_->wait_until(lock, reading_ended_, [&] { return theirs->has_ended; });
    // Their failure may be about a slot that is not wanted here.
    if (theirs->entries) {
      const auto wanted =
          std::span(*theirs->entries).subspan(first - theirs->first, last - first + 1);
      return std::vector(wanted.begin(), wanted.end());
    }
  }

  const auto ours = std::make_shared<Reading>(Reading{branch, first, last, rewrite_});
  readings_.push_back(ours);
  lock.unlock();
  ours->entries = catching([&] { return read(branch, first, last, Need::kIfKept); });
  lock.lock();
  ours->has_ended = true;
  std::erase(readings_, ours);
  reading_ended_.notify_all();
  return ours->entries;
}

EntryPtr Replayer::cached_entry(const ViewPtr& open, BranchId branch, Slot slot) {
  if (const EntryPtr* in_tail = open ? open->tail_entries.find(slot) : nullptr) return *in_tail;
  const std::lock_guard lock(mutex_);
  if (const auto cached = cached_entries_.find({branch, slot}); cached != cached_entries_.end()) {
    return cached->second;
  }
  // One that is too large for the cache.
  for (const ViewPtr& view : recent_views_) {
    const EntryPtr* in_tail = view->tail_entries.find(slot);
    if (in_tail != nullptr && (*in_tail)->branch == branch) return *in_tail;
  }
  return nullptr;
}

void Replayer::cache(const std::vector<EntryPtr>& entries, uint64_t rewrite) {
  const std::lock_guard lock(mutex_);
  if (rewrite != rewrite_) return;
  for (const EntryPtr& entry : entries) {
    if (!cached_entries_.try_emplace({entry->branch, entry->slot}, entry).second) continue;
    cache_order_.emplace_back(entry->branch, entry->slot);
    cached_bytes_ += cached_size(*entry);
  }
  for (; cached_bytes_ > kEntryCacheBytes; cache_order_.pop_front()) {
    cached_bytes_ -= cached_size(*cached_entries_.extract(cache_order_.front()).mapped());
  }
}

}  // namespace omnigraph

#include "log/retention.h"

#include <algorithm>

#include "log/fields.h"
#include "log/layout.h"

namespace omnigraph {
namespace {

BranchId next_branch_id(BranchId id) { return BranchId{std::to_underlying(id) + 1}; }

Failure removed_by_cleanup(std::string_view key) {
  return Failure(
      make_error(Reason::kOverloaded,
                 "a cleanup condemned '{}' before this write could name it; run the write again",
                 key)
          .with("object", key));
}

void write_floor(ByteWriter& out, BranchId log, const Floor& floor) {
  CommitPosition{log, floor.first_slot, floor.first_index}.encode(out);
  out.varint(floor.slot);
}

std::pair<BranchId, Floor> read_floor(ByteReader& in) {
  const auto first = CommitPosition::decode(in);
  const Slot slot = in.varint();
  if (slot == 0 || slot >= kSlotLimit) in.fail();
  return {first.branch, {slot, first.slot, first.index}};
}

void write_rewrite_fields(ByteWriter& out, const RetentionRecord& record) {
  const Rewrite& rewrite = record.rewrite;
  out.varint(rewrite.epoch);
  out.fixed(rewrite.id);
  write_time(out, rewrite.time);
  out.varint(std::to_underlying(rewrite.next_branch));
  out.varint(rewrite.logs.size());
  for (const auto& [log, archived] : rewrite.logs) {
    write_floor(out, log, archived.floor);
    out.varint(archived.last);
  }
  out.varint(record.last_purge);
  out.varint(record.swept_purge);
  out.byte(record.pause ? 1 : 0);
  if (record.pause) {
    write_time(out, record.pause->until);
    write_time(out, record.pause->length);
  }
  out.sized(record.purge);
  out.varint(record.replaced.size());
  for (const Ulid segment : record.replaced) out.fixed(segment);
}

void read_rewrite_fields(ByteReader& in, RetentionRecord& record) {
  Rewrite& rewrite = record.rewrite;
  rewrite.epoch = in.varint();
  rewrite.id = in.fixed<Ulid>();
  rewrite.time = read_time(in);
  rewrite.next_branch = static_cast<BranchId>(in.varint());
  for (size_t left = in.count(); left > 0; --left) {
    const auto [log, floor] = read_floor(in);
    const Slot last = in.varint();
    if (last >= kSlotLimit) in.fail();
    rewrite.logs[log] = {floor, last};
  }
  record.last_purge = in.varint();
  record.swept_purge = in.varint();
  if (in.byte() != 0) record.pause = Pause{read_time(in), read_time(in)};
  record.purge = in.sized();
  record.replaced.resize(in.count());
  for (Ulid& segment : record.replaced) segment = in.fixed<Ulid>();
  if (rewrite.epoch > record.epoch || record.last_purge > rewrite.epoch) in.fail();
}

}  // namespace

const ArchivedLog* Rewrite::archive_of(BranchId log) const {
  const auto found = logs.find(log);
  return found == logs.end() || found->second.last == 0 ? nullptr : &found->second;
}

bool Rewrite::can_replay(CommitPosition position) const {
  const auto found = logs.find(position.branch);
  return found == logs.end() ? position.branch >= next_branch : found->second.floor.keeps(position);
}

RetentionRecord RetentionRecord::carried_on() const {
  RetentionRecord next = *this;
  next.pause.reset();
  next.purge.clear();
  next.replaced.clear();
  return next;
}

std::string condemned_key(Ulid list) { return std::string(kCondemnedPrefix) + list.text(); }

bool RetentionRecord::is_gone(BranchId branch) const {
  const auto range =
      std::ranges::lower_bound(gone, branch, {}, &std::pair<BranchId, BranchId>::second);
  return range != gone.end() && range->first <= branch;
}

Slot RetentionRecord::floor_slot(BranchId log) const {
  if (is_gone(log)) return kSlotLimit;
  const auto floor = floors.find(log);
  return floor == floors.end() ? 1 : floor->second.slot;
}

bool RetentionRecord::keeps(CommitPosition position) const {
  if (is_gone(position.branch)) return false;
  const auto floor = floors.find(position.branch);
  return floor == floors.end() || floor->second.keeps(position);
}

Slot RetentionRecord::stored_floor(BranchId log) const {
  const ArchivedLog* archived = rewrite.archive_of(log);
  return std::max(floor_slot(log), archived != nullptr ? archived->last : 0);
}

void RetentionRecord::add_gone(BranchId branch) {
  if (is_gone(branch)) return;
  floors.erase(branch);
  auto range =
      gone.emplace(std::ranges::lower_bound(gone, std::pair(branch, branch)), branch, branch);
  if (range + 1 != gone.end() && range[1].first == next_branch_id(branch)) {
    range->second = range[1].second;
    gone.erase(range + 1);
  }
  if (range != gone.begin() && next_branch_id(range[-1].second) == branch) {
    range[-1].second = range->second;
    gone.erase(range);
  }
}

std::string RetentionRecord::encode() const {
  std::string body;
  ByteWriter out(body);
  out.fixed(condemned);
  out.varint(floors.size());
  for (const auto& [log, floor] : floors) write_floor(out, log, floor);
  out.varint(gone.size());
  for (const auto& [first, last] : gone) {
    out.varint(std::to_underlying(first));
    out.varint(std::to_underlying(last));
  }
  if (format > 1) write_rewrite_fields(out, *this);
  return body;
}

Result<RetentionRecord> RetentionRecord::from_record(const Record& record,
                                                     std::string_view object) {
  const std::string body = OG_TRY(record.body(object));
  ByteReader in(body);
  RetentionRecord result{.epoch = record.slot(), .hash = record.hash()};
  result.condemned = in.fixed<Ulid>();
  for (size_t left = in.count(); left > 0; --left) result.floors.insert(read_floor(in));
  for (size_t left = in.count(); left > 0; --left) {
    const auto first = static_cast<BranchId>(in.varint());
    result.gone.emplace_back(first, static_cast<BranchId>(in.varint()));
  }
  result.format = record.format();
  if (result.format > 1) read_rewrite_fields(in, result);
  if (!in.ok() || !in.at_end()) return corrupt(object, "the retention record is malformed");
  return result;
}

Retention::Retention(std::unique_ptr<Log> log, std::shared_ptr<ObjectStore> store,
                     std::shared_ptr<Environment> environment, Microseconds lease)
    : log_(std::move(log)),
      store_(std::move(store)),
      environment_(std::move(environment)),
      lease_(lease),
      known_(std::make_shared<RetentionRecord>()) {}

void Retention::saw_empty(Microseconds time) {
  const std::lock_guard lock(mutex_);
  checked_at_ = time;
}

Result<RetentionPtr> Retention::current() {
  const Microseconds now = environment_->steady_time();
  std::unique_lock lock(mutex_);
  RetentionPtr leased = checked_at_ && now - *checked_at_ < lease_ ? known_ : nullptr;
  lock.unlock();
  if (!leased) return renew();
  if (place_guard_ != nullptr) OG_TRY(place_guard_->check());
  return leased;
}

Result<RetentionPtr> Retention::at_least(uint64_t epoch) {
  RetentionPtr record = OG_TRY(current());
  if (record->epoch < epoch) record = OG_TRY(renew());
  if (record->epoch < epoch) return corrupt(log_->object_name(epoch), "it is missing");
  return record;
}

Result<RetentionPtr> Retention::renew() {
  const Microseconds started = environment_->steady_time();
  std::unique_lock lock(mutex_);
  const bool is_cold = !checked_at_;
  const RetentionPtr before = known_;
  lock.unlock();

  const Suffix news = OG_TRY(is_cold ? log_->read_end(1) : log_->read_after(before->epoch));
  RetentionPtr latest;
  if (!news.empty()) {
    latest = std::make_shared<RetentionRecord>(
        OG_TRY(RetentionRecord::from_record(news.back(), log_->object_name(news.back().slot()))));
  }
  // Before any reader hears of the purge, and again once its old objects are gone, since a read
  // that was under way may have cached them meanwhile.
  if (latest && latest->last_purge > 0 &&
      (latest->last_purge != before->last_purge || latest->swept_purge != before->swept_purge)) {
    store_->forget_cached(fmt::format("graph {} purge {} swept {}\n", log_->identity().graph.text(),
                                      latest->last_purge, latest->swept_purge));
  }
  lock.lock();
  if (latest && latest->epoch > known_->epoch) known_ = std::move(latest);
  checked_at_ = std::max(checked_at_.value_or(started), started);
  is_renewing_early_ = false;
  return known_;
}

RetentionPtr Retention::known() {
  const std::lock_guard lock(mutex_);
  return known_;
}

Result<RetentionRecord> Retention::read(uint64_t epoch) {
  if (const RetentionPtr latest = known(); latest->epoch == epoch) return *latest;
  return RetentionRecord::from_record(OG_TRY(log_->read(epoch, epoch)).front(),
                                      log_->object_name(epoch));
}

bool Retention::should_renew_early() {
  const Microseconds now = environment_->steady_time();
  const std::lock_guard lock(mutex_);
  return checked_at_ && now - *checked_at_ > lease_ / 2 && !std::exchange(is_renewing_early_, true);
}

Result<bool> Retention::publish(RetentionRecord& record,
                                const std::vector<std::string>& condemned) {
  record.condemned = environment_->new_ulid();
  const std::string key = condemned_key(record.condemned);
  std::string list;
  ByteWriter out(list);
  for (const std::string& object : condemned) out.sized(object);
  OG_TRY(store_->put(key, with_checksum(std::move(list), key)));

  return append(record);
}

Result<bool> Retention::append(RetentionRecord& record) {
  const Record next =
      Record::make(log_->identity(), record.epoch + 1, record.hash, record.encode(), record.format);
  if (!OG_TRY(log_->append(next, environment_->steady_time() + std::chrono::seconds(30))).stored) {
    return false;
  }
  record.epoch = next.slot();
  record.hash = next.hash();
  OG_TRY(log_->publish_hint(record.epoch, record.epoch));
  OG_TRY(renew());
  return true;
}

Result<StringSet> Retention::condemned_keys(const RetentionRecord& record) {
  StringSet keys;
  if (const std::lock_guard lock(mutex_); record.epoch <= finished_epoch_) return keys;
  const std::string key = condemned_key(record.condemned);
  auto stored = store_->get(key);
  if (!stored && stored.error().reason() == Reason::kNotFound) {
    const std::lock_guard lock(mutex_);
    finished_epoch_ = std::max(finished_epoch_, record.epoch);
    return keys;
  }
  const std::string list = OG_TRY(std::move(stored));
  for (ByteReader in(OG_TRY(without_checksum(list, key))); !in.at_end();) keys.emplace(in.sized());
  return keys;
}

Status Retention::check_still_kept(uint64_t epoch, CommitPosition position) {
  if (epoch == 0) return {};
  const RetentionPtr record = OG_TRY(at_least(epoch));
  if (record->keeps(position)) return {};
  Status anchored = check_still_stored(epoch, {anchor_key(position, record->rewrite.id)});
  if (anchored || anchored.error().reason() != Reason::kOverloaded) return anchored;
  return fail(Reason::kHistoryDropped,
              "cleanup has dropped the commit that this write starts from");
}

// A list goes only after all that it condemns, also when a later cleanup is the one to finish it.
// So an object that is not listed, and exists after that, is safe.
Status Retention::check_still_stored(uint64_t epoch, const std::vector<std::string>& keys) {
  if (epoch == 0 || keys.empty()) return {};
  const StringSet condemned = OG_TRY(condemned_keys(*OG_TRY(at_least(epoch))));
  std::vector<ReadRequest> looks;
  for (const std::string& key : keys) {
    if (condemned.contains(key)) return removed_by_cleanup(key);
    looks.push_back({key, ByteRange{0, 1}});
  }
  auto found = store_->read_many(looks);
  for (size_t i = 0; i < keys.size(); ++i) {
    if (!found[i] && found[i].error().reason() == Reason::kNotFound) {
      return removed_by_cleanup(keys[i]);
    }
    OG_TRY(std::move(found[i]));
  }
  return {};
}

}  // namespace omnigraph

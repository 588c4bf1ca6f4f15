#include "log/object_log.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

#include "base/hash.h"
#include "log/fields.h"
#include "log/layout.h"
#include "log/planted_bug.h"
#include "storage/throttle.h"

namespace omnigraph {
namespace {

constexpr Slot kRivalWindow = 4;
constexpr Slot kWidestWindow = 32;
// A reader that is further behind than this finds the end by search instead.
constexpr Slot kLongestCatchUp = 96;
constexpr size_t kMostUnansweredSends = 8;
constexpr Microseconds kReadBackPatience = std::chrono::seconds(3);
// For this long after the store has throttled a write to a log, its hint and its marker are each
// written at most once a second.
constexpr Microseconds kThrottlingMemory = std::chrono::minutes(5);

class ObjectLog final : public Log {
 public:
  ObjectLog(std::shared_ptr<ObjectStore> store, std::shared_ptr<Environment> environment,
            const LogIdentity& identity, std::optional<std::string> hint)
      : store_(std::move(store)),
        environment_(std::move(environment)),
        identity_(identity),
        fetched_hint_(std::move(hint)) {}

  const LogIdentity& identity() const override { return identity_; }
  std::string object_name(Slot slot) const override { return slot_key(identity_.log, slot); }

  Result<std::vector<Record>> read(Slot first, Slot last) override {
    std::vector<Record> records;
    for (Slot slot = first; slot <= last;) {
      for (auto& object : fetch(slot, std::min(last - slot + 1, 8 * kWidestWindow))) {
        if (is_absent(object)) return missing(slot);
        records.push_back(OG_TRY(parse(slot++, std::move(object))));
      }
    }
    return records;
  }

  Result<Suffix> read_after(Slot slot) override { return read_from(slot + 1, 1, 0); }

  Result<Suffix> read_end(Slot floor) override {
    const auto [hinted_first, last] = OG_TRY(read_hint());
    const Slot first = std::max(hinted_first, floor);
    const Slot known = last >= first ? last - first + 1 : 0;
    // Only branches let their hint lag. The extra two are the first missing slot and one past it.
    const Slot lag = identity_.log < kRetentionLog ? kHintEverySlots : 1;
    const Slot must_reach = std::max(last, floor > 1 ? floor : 0);
    return read_from(first, std::min(known, 16 * kWidestWindow) + lag + 2, must_reach);
  }

  Result<AppendOutcome> append(const Record& record, const Patience& patience) override {
    const Microseconds deadline = patience.deadline;
    const std::string key = object_name(record.slot());
    const ThrottleDeadline throttling(deadline);
    std::optional<Error> doubt;  // set while a request may have stored the record
    for (size_t sends = 1, unanswered = 0; unanswered < kMostUnansweredSends; ++sends) {
      const auto sent = store_->create(key, record.bytes());
      if (sent == CreateOutcome::kCreated) return AppendOutcome{.stored = true};
      if (!sent && !doubt) return Failure(sent.error());
      if (sent == CreateOutcome::kUnknown && is_planted(PlantedBug::kTakeLostReplyForFailure)) {
        return fail(Reason::kStorageUnavailable, "no reply");
      }
      if (sent == CreateOutcome::kThrottled) {
        throttled_at_ = environment_->steady_time();
        doubt = throttled_write(*store_, key);
      } else {
        ++unanswered;
        doubt = sent ? Error(Reason::kStorageUnavailable, "no reply came") : sent.error();
      }

      // Also after a throttled request, which on some stores means that a rival has just won.
      // The read has a time of its own: a short one, so that the record is soon sent again, but
      // also past the deadline, since it is what tells that nothing was stored.
      const ThrottleDeadline read_patience(environment_->steady_time() + kReadBackPatience);
      auto taken = store_->read_many(requests(record.slot(), kRivalWindow));
      if (taken.front() == record.bytes()) return AppendOutcome{.stored = true};
      if (taken.front()) return lost(record.slot(), std::move(taken));
      if (!is_absent(taken.front())) {
        doubt = taken.front().error();
      } else if (unanswered == 0) {
        doubt.reset();
      }
      const bool is_first_lost_reply = sends == 1 && unanswered == 1;
      if (is_first_lost_reply || unanswered == kMostUnansweredSends) continue;
      if (!pause_before(deadline, retry_pause(sends, *environment_), *environment_)) break;
    }
    if (!doubt) return Failure(throttled_write(*store_, key));
    return fail(Reason::kRecoveryRequired, "cannot tell whether '{}' was stored: {}", key,
                doubt->message());
  }

  Status publish_hint(Slot first, Slot last) override {
    const std::string key = hint_key(identity_.log);
    std::string bytes;
    ByteWriter out(bytes);
    out.fixed(identity_.graph);
    out.fixed(first);
    out.fixed(last);
    const std::string hint = with_checksum(std::move(bytes), key);
    // If both tries are throttled, other processes are keeping the hint fresh.
    for (int tries = 0; tries < 2; ++tries) {
      const Microseconds wait = time_until_next_write(hint_written_at_);
      if (wait > Microseconds(0)) environment_->sleep(wait);
      if (OG_TRY(put_advice(key, hint, hint_written_at_))) break;
    }
    return {};
  }

  Status trim(Slot /*floor*/) override { return {}; }

  Status request_turn(const Patience& /*patience*/) override {
    if (time_until_next_write(marker_written_at_) > Microseconds(0)) return {};
    const std::string marker = fmt::format("{:016x}\n", environment_->random());
    seen_marker_ = hash64(marker);
    OG_TRY(put_advice(turn_key(identity_.log), marker, marker_written_at_));
    return {};
  }

  void end_turn() override {}

  bool has_waiting_rival() override {
    const auto marker = store_->get(turn_key(identity_.log));
    return marker && seen_marker_.exchange(hash64(*marker)) != hash64(*marker);
  }

 private:
  using Objects = std::vector<Result<std::string>>;

  static bool is_absent(const Result<std::string>& object) {
    return !object && object.error().reason() == Reason::kNotFound;
  }

  Failure missing(Slot slot) const {
    return corrupt(object_name(slot), "it is missing, which leaves a gap in the log");
  }

  std::vector<ReadRequest> requests(Slot first, Slot count) const {
    std::vector<ReadRequest> all;
    for (Slot slot = first; slot < first + count; ++slot) all.push_back({.key = object_name(slot)});
    return all;
  }

  Objects fetch(Slot first, Slot count) { return store_->read_many(requests(first, count)); }

  Result<Record> parse(Slot slot, Result<std::string> object) const {
    return Record::parse(identity_, slot, OG_TRY(std::move(object)), object_name(slot));
  }

  // A damaged hint is as good as none.
  Result<std::pair<Slot, Slot>> read_hint() {
    const std::string key = hint_key(identity_.log);
    std::unique_lock lock(mutex_);
    std::optional<std::string> stored = std::exchange(fetched_hint_, std::nullopt);
    lock.unlock();
    if (!stored) {
      auto object = store_->get(key);
      stored = is_absent(object) ? std::string() : OG_TRY(std::move(object));
    }
    ByteReader in(without_checksum(*stored, key).value_or(std::string_view()));
    const bool is_ours = in.fixed<Ulid>() == identity_.graph;
    const auto first = in.fixed<Slot>();
    const auto last = in.fixed<Slot>();
    if (!in.ok() || !is_ours || first > last || last >= kSlotLimit) return std::pair<Slot, Slot>();
    return std::pair(first, last);
  }

  Result<AppendOutcome> lost(Slot slot, Objects winners) {
    return AppendOutcome{.missed = OG_TRY(follow(slot, std::move(winners), 0))};
  }

  Result<Suffix> read_from(Slot first, Slot window, Slot must_reach) {
    return follow(first, fetch(first, window), must_reach);
  }

  // Reads on from `window`, the objects from slot `first`, to the end of the log. A cold reader
  // says how far the log must reach.
  Result<Suffix> follow(Slot first, Objects window, Slot must_reach) {
    Suffix suffix;
    for (Slot next = first, followed = 0;;) {
      const size_t width = window.size();
      const bool ended = OG_TRY(take(window, next, must_reach, suffix));
      if (ended) return suffix;
      if (++followed > 1 && suffix.size() > kLongestCatchUp) {
        next = OG_TRY(search_end(next - 1));
        suffix.clear();
        followed = 0;
        window = fetch(next, kRivalWindow);
      } else {
        window = fetch(next, std::min(width * 4, kWidestWindow));
      }
    }
  }

  // Moves the records of `window` to `suffix`, advancing `next`. True if the log ends among them.
  Result<bool> take(Objects& window, Slot& next, Slot must_reach, Suffix& suffix) {
    for (auto object = window.begin(); object != window.end(); ++object) {
      if (is_absent(*object)) {
        const bool has_later =
            std::any_of(object, window.end(), [](const auto& later) { return later.has_value(); });
        if (next <= must_reach) return missing(next);
        if (!has_later) return true;
        // The requests ran in any order, so a writer may have filled both slots between them.
        *object = store_->get(object_name(next));
        if (is_absent(*object)) return missing(next);
      }
      suffix.push_back(OG_TRY(parse(next++, std::move(*object))));
    }
    return false;
  }

  // A slot at or near the end, given one that is taken: by doubling, then by narrowing down.
  Result<Slot> search_end(Slot taken) {
    std::vector<Slot> probes;
    for (Slot step = kWidestWindow; taken + step < kSlotLimit; step *= 4) {
      probes.push_back(taken + step);
    }
    while (!probes.empty()) {
      std::vector<ReadRequest> looks;
      for (const Slot slot : probes) looks.push_back({object_name(slot), ByteRange{0, 1}});
      Objects found = store_->read_many(looks);
      Slot free = kSlotLimit;
      for (size_t left = probes.size(); left > 0 && taken < probes[left - 1]; --left) {
        const size_t i = left - 1;
        if (is_absent(found[i])) {
          free = probes[i];
        } else {
          OG_TRY(std::move(found[i]));
          taken = probes[i];
        }
      }
      probes.clear();
      const Slot step = (free - taken + kWidestWindow - 1) / kWidestWindow;
      for (Slot slot = taken + step; step > 1 && slot < free; slot += step) probes.push_back(slot);
    }
    return taken;
  }

  Microseconds time_until_next_write(Microseconds last_write) const {
    const Microseconds now = environment_->steady_time();
    const bool is_paced = now < throttled_at_.load() + kThrottlingMemory;
    return is_paced ? std::max(last_write + kKeyWriteInterval, now) - now : Microseconds(0);
  }

  // A hint or a marker is not worth waiting out a throttle for. False if it met one.
  Result<bool> put_advice(const std::string& key, std::string_view bytes,
                          std::atomic<Microseconds>& written_at) {
    written_at = environment_->steady_time();
    const ThrottleDeadline at_once(written_at);
    const Status stored = store_->put(key, bytes);
    // The store counts from when the request reached it.
    written_at = environment_->steady_time();
    if (stored) return true;
    if (!is_throttling(stored.error())) return Failure(stored.error());
    throttled_at_ = written_at.load();
    return false;
  }

  std::shared_ptr<ObjectStore> store_;
  std::shared_ptr<Environment> environment_;
  LogIdentity identity_;
  std::atomic<uint64_t> seen_marker_ = 0;
  // In steady time.
  std::atomic<Microseconds> throttled_at_ = Microseconds::min();
  std::atomic<Microseconds> hint_written_at_ = Microseconds::min();
  std::atomic<Microseconds> marker_written_at_ = Microseconds::min();
  std::mutex mutex_;
  std::optional<std::string> fetched_hint_;
};

}  // namespace

std::unique_ptr<Log> open_object_log(std::shared_ptr<ObjectStore> store,
                                     std::shared_ptr<Environment> environment,
                                     const LogIdentity& identity, std::optional<std::string> hint) {
  return std::make_unique<ObjectLog>(std::move(store), std::move(environment), identity,
                                     std::move(hint));
}

}  // namespace omnigraph

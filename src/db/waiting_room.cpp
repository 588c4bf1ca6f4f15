#include "db/waiting_room.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <tuple>
#include <utility>

#include "base/exceptions.h"
#include "branch/context.h"
#include "branch/rehearsal.h"

namespace omnigraph {
namespace {

// How often the watcher looks for callers that have gone, and at conditions on now().
constexpr Microseconds kWaitingTick = std::chrono::milliseconds(250);

bool has_given_up(const Waiter& waiter) { return waiter.cancelled && *waiter.cancelled; }

Failure wait_cancelled() {
  return fail(Reason::kCancelled, "the wait was cancelled; nothing was written");
}

Result<WriteResult> write_nothing(Draft&) { return WriteResult(); }

}  // namespace

// Serves one branch's queue until that is empty.
class WaitingRoom::Watcher {
 public:
  Watcher(WaitingRoom& room, const std::string& branch)
      : room_(room), graph_(room.graph_), clock_(graph_.environment()), branch_(branch) {}

  void run() {
    while (until_allocated([&] { return take_seats(); })) {
      const Status served = catching([&] { return serve(); });
      await_writes();
      if (served) continue;
      for (const SeatPtr& seat : seats_) {
        until_allocated([&] { room_.end_wait(*seat, Failure(served.error())); });
      }
    }
  }

 private:
  // False, having given the queue up, if nobody waits.
  bool take_seats() {
    seats_.clear();
    const std::lock_guard lock(room_.mutex_);
    Queue& queue = room_.queues_.at(branch_);
    if (queue.seats.empty()) {
      room_.queues_.erase(branch_);
      return false;
    }
    std::erase_if(queue.lines, [](const auto& line) { return line.second.expired(); });
    for (const auto& [ticket, seat] : queue.seats) seats_.push_back(seat);
    *queue.has_new_line = false;
    has_new_line_ = queue.has_new_line;
    return true;
  }

  // Submits every waiter that has work or is out of time. If none is, it waits for news.
  Status serve() {
    if (*graph_.context().is_closing) return wait_cancelled();
    BranchStatePtr head = OG_TRY(graph_.known_head(branch_));
    if (head->commit.version < std::exchange(version_heard_of_, 0)) {
      head = OG_TRY(graph_.head(branch_));
    }
    const Microseconds now = clock_.steady_time();
    Microseconds next_look = now + kWaitingTick;
    std::optional<BranchState> ahead;  // `head` after the writes of those chosen so far
    std::vector<SeatPtr> chosen;
    ++round_;
    for (const SeatPtr& seat : seats_) {
      if (has_given_up(seat->waiter)) {
        room_.end_wait(*seat, wait_cancelled());
      } else if (finds_work(*seat, *head, ahead) || seat->waiter.until <= now) {
        chosen.push_back(seat);
      }
      next_look = std::min(next_look, seat->waiter.until);
    }
    // Together, so that they share an append.
    for (const SeatPtr& seat : chosen) submit(seat, seat->waiter.until <= now);
    if (!chosen.empty()) return {};

    const Result<BranchStatePtr> news = graph_.wait_for_commit(
        branch_, head->commit.id, next_look - now, {.cancelled = has_new_line_});
    if (news || news.error().reason() == Reason::kCancelled) return {};
    return Failure(news.error());
  }

  bool may_have_work(const Line& line, const BranchState& head) const {
    // A purge changes the rows and makes no commit.
    if (!line.empty_at || line.empty_after_rewrite != head.rewrite) return true;
    const std::optional<Interest>& interest = line.interest;
    const bool reads_clock = !interest || interest->reads_clock;
    if (reads_clock && clock_.steady_time() - line.looked_at >= kWaitingTick) return true;
    if (line.empty_at->id == head.commit.id) return false;
    if (!interest || interest->schema != head.snapshot.shared_schema()) return true;
    return std::ranges::any_of(interest->tables, [&](TypeId type) {
      return head.snapshot.table(type).version() > line.empty_at->version;
    });
  }

  // Also true if the rehearsal fails, since only the real write can give a verdict.
  bool finds_work(const Seat& seat, const BranchState& head, std::optional<BranchState>& ahead) {
    Line& line = *seat.line;
    if (line.empty_in_round == round_ || !may_have_work(line, head)) return false;
    line.looked_at = clock_.steady_time();
    bool has_written = false;
    const Prepare prepare = [&](Draft& draft) -> Result<WriteResult> {
      OG_TRY(OG_TRY(seat.waiter.plan())(draft));
      has_written = !draft.editor.changes().empty();
      return WriteResult();
    };
    Result<Rehearsal> tried = catching(
        [&] { return rehearse(ahead ? *ahead : head, seat.waiter.options, clock_, prepare); });
    if (!tried || has_written) {
      line.empty_at.reset();
      if (!tried) return true;
      if (!ahead) ahead = head;
      ahead->snapshot = std::move(tried->snapshot);
      return true;
    }
    line.empty_in_round = round_;
    // Those ahead may yet fail, and leave their rows to this line.
    line.empty_at = ahead ? std::nullopt : std::optional(head.commit);
    line.empty_after_rewrite = head.rewrite;
    return false;
  }

  // A waiter that another process has beaten to the rows keeps its place. Its last try is a real
  // write too, which finds a commit that a repeat of its request has made meanwhile.
  void submit(const SeatPtr& seat, bool is_last_try) {
    Result<Prepare> prepare = seat->waiter.plan();
    if (!prepare) return room_.end_wait(*seat, Failure(prepare.error()));
    graph_.submit(seat->waiter.options, *std::move(prepare),
                  [this, &seat = *seat, is_last_try](Result<WriteOutcome> outcome) {
                    const bool was_beaten = outcome && !outcome->commit && !is_last_try;
                    Version version = was_beaten ? UINT64_MAX : 0;
                    if (outcome && outcome->commit) version = outcome->commit->version;
                    if (!was_beaten) room_.end_wait(seat, std::move(outcome));
                    const std::lock_guard lock(mutex_);
                    version_heard_of_ = std::max(version_heard_of_, version);
                    ++writes_ended_;
                    write_ended_.notify_one();
                  });
    ++writes_begun_;
  }

  // Until then the head still shows their rows as free, and more waiters would be chosen for them.
  void await_writes() {
    std::unique_lock lock(mutex_);
    graph_.context().scheduler.wait_until(lock, write_ended_,
                                          [&] { return writes_ended_ == writes_begun_; });
  }

  WaitingRoom& room_;
  Graph& graph_;
  Environment& clock_;
  const std::string& branch_;
  std::vector<SeatPtr> seats_;  // of this round, in order
  std::shared_ptr<const std::atomic<bool>> has_new_line_;
  uint64_t round_ = 0;
  uint64_t writes_begun_ = 0;

  std::mutex mutex_;
  std::condition_variable write_ended_;
  uint64_t writes_ended_ = 0;
  // A write that another server has made leaves this one's head behind, still showing its row free.
  Version version_heard_of_ = 0;
};

void WaitingRoom::enter(Waiter waiter) {
  const auto seat = std::make_shared<Seat>(Seat{std::move(waiter), ++last_ticket_});
  // The timeout is for each try, and a lost race is only a reason to look again.
  seat->waiter.options.arrived.reset();
  seat->waiter.options.on_conflict = OnConflict::kRetry;
  // Opening a branch takes requests, which a remote store may be slow to answer.
  if (graph_.context().is_local() || graph_.is_open(seat->waiter.options.branch))
    return try_first(seat);
  graph_.context().scheduler.spawn([self = shared_from_this(), seat] { self->try_first(seat); });
}

size_t WaitingRoom::size() const {
  const std::lock_guard lock(mutex_);
  size_t seats = 0;
  for (const auto& [branch, queue] : queues_) seats += queue.seats.size();
  return seats;
}

// A queue with a backlog is served at the speed of plain writes. A waiter must not pass others of
// its kind, so behind them its first write does nothing but look up its idempotency key.
void WaitingRoom::try_first(const SeatPtr& seat) {
  const Waiter& waiter = seat->waiter;
  const Status begun = catching([&]() -> Status {
    const BranchStatePtr known = OG_TRY(graph_.known_head(waiter.options.branch));
    std::optional<Interest> interest = waiter.interest(known->snapshot.shared_schema());
    const bool is_behind_others = has_line(waiter.options.branch, interest);
    if (is_behind_others && !waiter.options.idempotency) return sit_down(seat, std::move(interest));
    Prepare prepare = is_behind_others ? Prepare(write_nothing) : OG_TRY(waiter.plan());
    WriteOptions options = waiter.options;
    // Another server would make the real write.
    if (is_behind_others) options.router = nullptr;
    graph_.submit(std::move(options), std::move(prepare),
                  [self = shared_from_this(), seat, interest](Result<WriteOutcome> outcome) {
                    if (!outcome || outcome->commit)
                      return self->end_wait(*seat, std::move(outcome));
                    const Status seated = catching([&] { return self->sit_down(seat, interest); });
                    if (!seated) self->end_wait(*seat, Failure(seated.error()));
                  });
    return {};
  });
  if (!begun) end_wait(*seat, Failure(begun.error()));
}

bool WaitingRoom::has_line(const std::string& branch,
                           const std::optional<Interest>& interest) const {
  const std::lock_guard lock(mutex_);
  const auto queue = queues_.find(branch);
  if (!interest || queue == queues_.end()) return false;
  const auto line = queue->second.lines.find(interest->key);
  return line != queue->second.lines.end() && !line->second.expired();
}

Status WaitingRoom::sit_down(const SeatPtr& seat, std::optional<Interest> interest) {
  const std::string& branch = seat->waiter.options.branch;
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] = queues_.try_emplace(branch);
  const auto start_watcher = [&] {
    graph_.context().scheduler.spawn(
        [self = shared_from_this(), branch] { Watcher(*self, branch).run(); });
    return Status();
  };
  if (Status started = is_new ? catching(start_watcher) : Status(); !started) {
    queues_.erase(entry);
    return started;
  }
  Queue& queue = entry->second;
  if (interest) seat->line = queue.lines[interest->key].lock();
  if (!seat->line) {
    seat->line = std::make_shared<Line>(Line{std::move(interest)});
    if (seat->line->interest) queue.lines[seat->line->interest->key] = seat->line;
    *queue.has_new_line = true;
  }
  queue.seats.emplace(seat->ticket, seat);
  return {};
}

// Does nothing if the wait has ended already.
void WaitingRoom::end_wait(Seat& seat, Result<WriteOutcome> outcome) {
  std::unique_lock lock(mutex_);
  const auto done = std::exchange(seat.waiter.done, nullptr);
  const auto queue = queues_.find(seat.waiter.options.branch);
  if (queue != queues_.end()) queue->second.seats.erase(seat.ticket);
  lock.unlock();
  if (!done) return;
  // The other waiters must go on even if this one's caller cannot be answered.
  std::ignore = catching([&] {
    done(std::move(outcome));
    return Status();
  });
}

}  // namespace omnigraph

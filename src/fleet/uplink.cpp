#include "fleet/uplink.h"

#include <set>
#include <tuple>
#include <utility>

#include "base/exceptions.h"
#include "log/catalog.h"
#include "log/planted_bug.h"

namespace omnigraph {
namespace {

// A tick is this share of FleetHost::patience.
constexpr int64_t kTicksPerPatience = 8;
constexpr uint64_t kTicksUntilOverdue = kTicksPerPatience;
constexpr uint64_t kTicksUntilWarmUp = 4;
constexpr Microseconds kSettlePause = std::chrono::milliseconds(500);

OperationId operation_of(const WriteOutcome& intent) {
  // An intent that could not be settled gets no consent, and is not kept.
  const auto operation =
      intent.commit ? OperationId::parse(intent.commit->operation_id) : std::nullopt;
  OG_ASSERT(operation.has_value());
  return *operation;
}

}  // namespace

bool Uplink::open() {
  std::unique_lock lock(mutex_);
  if (state_ == State::kNew) {
    channel_ = context_->host.network->dial(committer_.address, shared_from_this());
    state_ = State::kOpening;
    std::string member;
    ByteWriter(member).fixed(committer_.member);
    send({MessageKind::kHello, kPeerProtocol, member});
  }
  // For a handshake, a write to the bucket and a read from it.
  const Microseconds deadline = context_->now() + context_->host.patience * 5 / 2;
  while (state_ == State::kOpening && context_->now() < deadline) {
    context_->host.scheduler->wait(lock, state_changed_, deadline - context_->now());
  }
  if (state_ == State::kOpen) return true;
  lock.unlock();
  close();
  return false;
}

bool Uplink::is_closed() {
  const std::lock_guard lock(mutex_);
  return state_ == State::kClosed;
}

void Uplink::close() {
  std::unique_lock lock(mutex_);
  if (std::exchange(state_, State::kClosed) == State::kClosed) return;
  if (channel_) std::exchange(channel_, nullptr)->close();
  state_changed_.notify_all();
  taken_back_.merge(unanswered_);
  // A number that was in both would stay behind, and its caller would wait for ever.
  OG_ASSERT(unanswered_.empty());
  start_settling(lock);
}

bool Uplink::pass(const std::string& branch, std::string_view request, Microseconds deadline,
                  Done& done) {
  if (request.size() > kMaxPassedBytes) return false;
  const std::lock_guard lock(mutex_);
  if (state_ != State::kOpen) return false;
  if (!is_watching_) {
    is_watching_ =
        context_->host.scheduler->try_spawn([self = shared_from_this()] { self->watch(); });
    if (!is_watching_) return false;
  }
  // If the second step fails, the committer has a write that can get no consent.
  const uint64_t number = ++writes_passed_;
  send({MessageKind::kWrite, number, request});
  unanswered_
      .emplace(number, PassedWrite{.branch = branch, .deadline = deadline, .heard_at_tick = tick_})
      .first->second.done = std::move(done);
  ++context_->host.counts->passed;
  return true;
}

void Uplink::send(const PeerMessage& message) {
  OG_ASSERT(state_ == State::kOpening || state_ == State::kOpen);
  channel_->send(message.encode());
}

void Uplink::receive(std::string_view bytes) {
  const auto take_each = [this](const PeerMessage& message) { return take(message); };
  if (!reader_.read(bytes, kMaxPassedBytes, take_each)) close();
}

bool Uplink::take(const PeerMessage& message) {
  if (message.kind == MessageKind::kChallenge) {
    ByteReader in(message.body);
    const Challenge challenge{in.fixed<Ulid>(), message.number};
    return in.ok() && context_->host.scheduler->try_spawn(
                          [self = shared_from_this(), challenge] { self->prove(challenge); });
  }
  if (message.kind != MessageKind::kWelcome) return take_news(message);
  const std::lock_guard lock(mutex_);
  if (state_ == State::kOpening) state_ = State::kOpen;
  state_changed_.notify_all();
  return true;
}

void Uplink::prove(const Challenge& challenge) {
  const std::shared_ptr<Graph> graph = context_->graph.lock();
  if (!graph || !write_proof(graph->objects(), challenge)) return close();
  const std::lock_guard lock(mutex_);
  if (state_ != State::kClosed) send({MessageKind::kProved});
}

bool Uplink::take_news(const PeerMessage& message) {
  using enum MessageKind;
  ByteReader in(message.body);
  std::optional<Result<WriteOutcome>> told;
  if (message.kind == kIntent || message.kind == kOutcome) told = read_outcome(in);
  if (message.kind == kRefusal) told = Failure(read_refusal(in));
  if (!in.ok() || message.kind == kFailing) return false;

  std::unique_lock lock(mutex_);
  heard_at_tick_ = tick_;
  const auto found = unanswered_.find(message.number);
  if (found == unanswered_.end()) {
    // The write has been taken back, and the committer waits for a verdict on each intent.
    if (message.kind == kIntent && state_ == State::kOpen) send({kWithdraw, message.number});
    return true;
  }
  // Closing takes every write back, and without a watcher none would ever be overdue.
  OG_ASSERT(state_ == State::kOpen && is_watching_);
  PassedWrite& write = found->second;
  switch (message.kind) {
    case kIntent: {
      const std::optional<Commit>& commit = (*told)->commit;
      if (!commit || !OperationId::parse(commit->operation_id)) return false;
      if (!write.intent || !is_planted(PlantedBug::kSettleFirstIntent)) {
        write.intent = **std::move(told);
      }
      write.heard_at_tick = tick_;
      send({kConsent, message.number});
      return true;
    }
    case kWaiting: write.heard_at_tick = tick_; return true;
    case kDeclined:
    case kMoved:
      write.should_reroute = message.kind == kMoved;
      taken_back_.insert(unanswered_.extract(found));
      start_settling(lock);
      return true;
    case kStored:
      if (!write.intent) return false;
      told = *std::move(write.intent);
      break;
    case kOutcome:
    case kRefusal: break;
    default: return false;
  }
  const Done done = std::move(unanswered_.extract(found).mapped().done);
  lock.unlock();
  done({.outcome = std::move(told)});
  return true;
}

// Runs for as long as any write is unanswered.
void Uplink::watch() {
  while (true) {
    context_->host.environment->sleep(context_->host.patience / kTicksPerPatience);
    std::unique_lock lock(mutex_);
    ++tick_;
    is_watching_ = !unanswered_.empty();
    if (!is_watching_) return;

    bool has_overdue = false;
    const Status watched = catching([&] {
      std::set<std::string> slow_branches;
      for (auto next = unanswered_.begin(); next != unanswered_.end();) {
        const auto write = next++;
        const uint64_t silence = tick_ - write->second.heard_at_tick;
        if (silence == kTicksUntilWarmUp) slow_branches.insert(write->second.branch);
        if (silence <= kTicksUntilOverdue) continue;
        has_overdue = true;
        send({MessageKind::kWithdraw, write->first});
        taken_back_.insert(unanswered_.extract(write));
      }
      for (const std::string& branch : slow_branches) warm_up(branch);
      return Status();
    });
    // A committer that has news of other writes is alive, and only these are slow.
    const bool is_silent = has_overdue && tick_ - heard_at_tick_ >= kTicksUntilWarmUp;
    if (is_silent || !watched) {
      lock.unlock();
      close();
    } else {
      start_settling(lock);
    }
  }
}

// A sender does not read the log, so it catches up while it waits to see whether it has to commit.
void Uplink::warm_up(const std::string& branch) {
  context_->host.scheduler->try_spawn([context = context_, branch] {
    if (const std::shared_ptr<Graph> graph = context->graph.lock())
      std::ignore = graph->head(branch);
  });
}

void Uplink::start_settling(std::unique_lock<std::mutex>& lock) {
  std::set<std::string> branches;
  until_allocated([&] {
    for (const auto& [number, write] : taken_back_) {
      if (!branches_being_settled_.contains(write.branch)) branches.insert(write.branch);
    }
    branches_being_settled_.insert(branches.begin(), branches.end());
  });
  lock.unlock();
  for (const std::string& branch : branches) {
    const bool has_started = until_allocated([&] {
      return context_->host.scheduler->try_spawn(
          [self = shared_from_this(), branch] { self->settle_taken_back(branch); });
    });
    // With no thread to be had the caller does it, since no one else would.
    if (!has_started) settle_taken_back(branch);
  }
}

void Uplink::settle_taken_back(const std::string& branch) {
  while (true) {
    Writes with_intent;
    Writes without_intent;
    std::unique_lock lock(mutex_);
    OG_ASSERT(branches_being_settled_.contains(branch));
    for (auto next = taken_back_.begin(); next != taken_back_.end();) {
      const auto write = next++;
      if (write->second.branch != branch) continue;
      (write->second.intent ? with_intent : without_intent).insert(taken_back_.extract(write));
    }
    if (with_intent.empty() && without_intent.empty()) {
      branches_being_settled_.erase(branch);
      return;
    }
    lock.unlock();
    settle(std::move(without_intent));
    settle(std::move(with_intent));
  }
}

void Uplink::settle(Writes writes) {
  // An entry is stored whole or not at all, so one answer serves all the writes with its nonce.
  std::map<uint64_t, Result<bool>> stored_by_nonce;
  const auto settle_once = [&](const OperationId& operation, Microseconds deadline) {
    const auto known = stored_by_nonce.find(operation.nonce);
    if (known != stored_by_nonce.end() &&
        (known->second || context_->now() + kSettlePause >= deadline)) {
      return known->second;
    }
    return stored_by_nonce[operation.nonce] = was_stored(operation, deadline);
  };

  for (auto& numbered : writes) {
    PassedWrite& write = numbered.second;
    OG_ASSERT(write.done != nullptr);
    Fate fate{.should_reroute = write.should_reroute};
    if (write.intent) {
      const OperationId operation = until_allocated([&] { return operation_of(*write.intent); });
      const Result<bool> stored = catching([&] { return settle_once(operation, write.deadline); });
      if (!stored) {
        fate.outcome =
            Failure(until_allocated([&] { return with_operation(stored.error(), operation); }));
      } else if (*stored) {
        fate.outcome = *std::move(write.intent);
      }
    }
    if (!fate.outcome) ++context_->host.counts->taken_back;
    // The other writes must be answered even if this one's caller cannot be.
    std::ignore = catching([&] {
      write.done(std::move(fate));
      return Status();
    });
  }
}

Result<bool> Uplink::was_stored(const OperationId& operation, Microseconds deadline) {
  if (is_planted(PlantedBug::kTakeBackWithoutSettling)) return false;
  const std::shared_ptr<Graph> graph = context_->graph.lock();
  if (!graph) return fail(Reason::kCancelled, "the graph is no longer served");
  while (true) {
    const Result<OperationStatus> status = graph->settle_operation(operation.text());
    if (status) return status->committed;
    const Reason reason = status.error().reason();
    const bool may_pass = reason == Reason::kStorageUnavailable || reason == Reason::kOverloaded;
    if (!may_pass || context_->now() + kSettlePause >= deadline) return Failure(status.error());
    context_->host.environment->sleep(kSettlePause);
  }
}

}  // namespace omnigraph

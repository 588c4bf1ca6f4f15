#include "branch/pending_write.h"

#include <utility>

#include "base/exceptions.h"
#include "branch/rehearsal.h"
#include "branch/write_hooks.h"

namespace omnigraph {
namespace {

using namespace std::chrono_literals;

// How long a write may keep the committer from the others. On an object store, reading a few rows
// that are not cached takes several round trips.
constexpr Microseconds kCommitterTime = 40ms;
constexpr Microseconds kColdCommitterTime = 150ms;
// Rivals on an object store pause for only three round trips, and the attempt has to fit in there.
constexpr Microseconds kLosingCommitterTime = 10ms;
constexpr uint32_t kAttemptsOfLosingWrite = 8;
// Going aside costs requests of its own, so a write that meets no rival may be this much larger.
constexpr uint64_t kUncontendedSizeFactor = 4;

}  // namespace

// A write that nobody waits for, and so owns its arguments.
struct PendingWrite::Submitted : std::enable_shared_from_this<Submitted> {
  Submitted(std::shared_ptr<BranchTable> table, WriteOptions&& given_options,
            Prepare&& given_prepare, Done&& given_done)
      : branches(std::move(table)),
        options(std::move(given_options)),
        prepare(std::move(given_prepare)),
        done(std::move(given_done)),
        write(branches->context(), options, prepare) {}

  void start() {
    const auto branch = branches->resolve(options.branch);
    if (!branch) return done(Failure(branch.error()));
    write.begin();
    if (write.goes_aside_) return go_on(*branch, {});
    CommitJob job = write.job();
    job.finish = [self = shared_from_this(), branch = *branch](Status status) mutable {
      // The job lets go, so that the thread which answers also frees the write.
      std::exchange(self, nullptr)->go_on(branch, std::move(status));
    };
    (*branch)->committer().submit(std::move(job));
  }

  void go_on(const OpenBranchPtr& branch, Status status) {
    if (!write.goes_aside_) return end(*branch, std::move(status));
    const Status started = catching([&] {
      write.context_.scheduler.spawn([self = shared_from_this(), branch] {
        self->end(*branch, catching([&] { return self->write.commit_aside(branch); }));
      });
      return Status();
    });
    if (!started) done(Failure(started.error()));
  }

  void end(const OpenBranch& branch, Status status) {
    if (write.met_stale_handle(status, branch)) {
      status = catching([&] {
        start();
        return Status();
      });
      if (status) return;
    }
    // What was prepared aside may take requests to let go of, which is no work for another thread.
    if (!options.hand_over || write.prepared_) return done(write.outcome(std::move(status)));
    options.hand_over(until_allocated([&] {
      return std::function<void()>([self = shared_from_this(), status]() mutable {
        self->done(self->write.outcome(std::move(status)));
      });
    }));
  }

  std::shared_ptr<BranchTable> branches;
  WriteOptions options;
  Prepare prepare;
  Done done;
  PendingWrite write;
};

void PendingWrite::submit(std::shared_ptr<BranchTable> branches, WriteOptions&& options,
                          Prepare&& prepare, Done&& done) {
  std::make_shared<Submitted>(std::move(branches), std::move(options), std::move(prepare),
                              std::move(done))
      ->start();
}

Result<WriteOutcome> PendingWrite::run(BranchTable& branches, const WriteOptions& options,
                                       const Prepare& prepare, const OpenBranchPtr& hidden) {
  PendingWrite write(branches.context(), options, prepare);
  while (true) {
    const OpenBranchPtr branch = hidden ? hidden : OG_TRY(branches.resolve(options.branch));
    write.begin();
    Status status = write.goes_aside_ ? Status() : branch->committer().run(write.job());
    if (write.goes_aside_) status = catching([&] { return write.commit_aside(branch); });
    if (!hidden && write.met_stale_handle(status, *branch)) continue;
    const GraphOptions& graph = branches.context().options;
    if (graph.fold_policy != FoldPolicy::kAuto && !graph.background_maintenance) {
      branch->maintainer().do_due_chores();
    }
    return write.outcome(std::move(status));
  }
}

PendingWrite::PendingWrite(GraphContext& context, const WriteOptions& options,
                           const Prepare& prepare)
    : context_(context),
      options_(options),
      prepare_(prepare),
      arrived_(context.now()),
      deadline_(options.arrived ? *options.arrived + options.timeout
                                : context.deadline_in(options.timeout)) {}

void PendingWrite::begin() {
  goes_aside_ = options_.placement == Placement::kAside;
  saw_branch_live_ = false;
  own_hold_ = kNoHolder;
}

bool PendingWrite::met_stale_handle(const Status& status, const OpenBranch& branch) const {
  if (status || status.error().reason() != Reason::kNotFound || !branch.head().is_deleted()) {
    return false;
  }
  const ViewPtr view = branch.head().known();
  return !saw_branch_live_ && !(view && view->sealed_at > arrived_);
}

Result<WriteOutcome> PendingWrite::outcome(Status status) {
  OG_TRY(std::move(status));
  return std::move(outcome_);
}

CommitJob PendingWrite::job() {
  attempts_ = 0;
  goes_aside_ = false;
  awaited_hold_ = kNoHolder;
  return {.evaluate = [this](EntryBuilder& builder) { return evaluate(builder); },
          .deadline = deadline_,
          .is_write = true,
          .cancelled = options_.cancelled};
}

// Clocks decide only which of two correct answers a write gets, never what is committed.
Status PendingWrite::evaluate(EntryBuilder& builder) {
  if (builder.state().commit.version == 0) return graph_not_initialised();
  if (awaited_hold_ != kNoHolder && awaited_hold_ == builder.holder()) {
    if (options_.witness) {
      OG_TRY(options_.witness->before_attempt());
      options_.witness->waits_for_hold();
    }
    return builder.wait_for_hold();
  }
  // A group is evaluated again for the same slot when a write leaves it. That is no new attempt.
  if (std::exchange(attempted_slot_, builder.slot()) == builder.slot() && attempts_ > 0)
    --attempts_;
  // Only the first attempt may be made without a look at the log.
  saw_branch_live_ |= attempts_ > 0;
  const bool lost_race = attempts_ > 0 && builder.base().state->commit.created_at >= arrived_;
  Result<WriteOutcome> outcome = builder.add_write(
      options_, [this](Draft& draft) { return fill_draft(draft); }, lost_race, own_hold_);
  ++attempts_;
  if (!outcome && prepared_ && !goes_aside_) goes_aside_ = may_store_again(outcome.error());
  if (goes_aside_) builder.leave_for_preparation();
  if (builder.deferral() == Deferral::kUntilHoldEnds) {
    awaited_hold_ = builder.holder();
    attempts_ = 0;  // waiting in turn is no lost race
  }
  outcome_ = OG_TRY(std::move(outcome));
  return {};
}

Result<WriteResult> PendingWrite::fill_draft(Draft& draft) {
  if (options_.placement == Placement::kCommitter) return prepare_in_place(prepare_, draft);

  const bool was_prepared_aside = prepared_.has_value();
  if (was_prepared_aside) {
    if (std::optional<WriteResult> result = OG_TRY(prepared_->install(draft)))
      return *std::move(result);
    if (is_large_) {
      goes_aside_ = true;
      return fail(Reason::kResourceLimit, "another commit has changed what the write read");
    }
    // It is small, and its pages are cached by now, so doing it again here is cheaper than a hold.
    prepared_.reset();
  }
  CommitterBudget meter = budget(was_prepared_aside);
  draft.meter = &meter;
  Result<WriteResult> result = prepare_in_place(prepare_, draft);
  draft.meter = nullptr;
  if (meter.is_too_large()) OG_TRY(ask_witness(true));
  goes_aside_ = !result && meter.explains(result.error());
  return result;
}

Status PendingWrite::ask_witness(bool is_large) const {
  if (!options_.witness) return {};
  if (is_large && !options_.witness->allows_large_write()) {
    return fail(Reason::kCancelled, "the write is too large to be made for another process");
  }
  return options_.witness->before_attempt();
}

CommitterBudget PendingWrite::budget(bool was_prepared_aside) const {
  WriteSize size = context_.options.small_write;
  if (attempts_ < 2) {
    size = {size.rows * kUncontendedSizeFactor, size.bytes * kUncontendedSizeFactor};
  }
  const auto time = [&]() -> std::optional<Microseconds> {
    if (attempts_ >= kAttemptsOfLosingWrite) return kLosingCommitterTime;
    if (was_prepared_aside) return 2 * kCommitterTime;
    // A short-lived process has no other writes to keep waiting.
    if (attempts_ < 2 && !context_.options.background_maintenance) return std::nullopt;
    return attempts_ < 2 && !context_.is_local() ? kColdCommitterTime : kCommitterTime;
  };
  return {context_.environment, size, time()};
}

}  // namespace omnigraph

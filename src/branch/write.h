#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/hash.h"
#include "base/interrupt.h"
#include "blob/blob_object.h"
#include "branch/commit.h"
#include "branch/write_result.h"
#include "lang/schema/visibility.h"
#include "table/snapshot_editor.h"

namespace omnigraph {

// All must hold in the state that the commit follows, also when the write changes nothing.
struct Preconditions {
  std::optional<std::string> commit;
  std::optional<Version> manifest_version;
  std::vector<std::pair<std::string, Version>> table_versions;  // by table key or bare type name

  bool on_answers = false;   // there are more, which the write's own Prepare checks
  bool replay_only = false;  // never holds, so only a replay can succeed, which is tried first

  bool empty() const {
    return !commit && !manifest_version && table_versions.empty() && !on_answers && !replay_only;
  }
};

struct Idempotency {
  std::string key;
  Sha256 request_digest{};
};

enum class OnConflict : uint8_t { kFail, kRetry };

// Where a write's Prepare runs: in its branch's committer, which the other writes wait for, or
// aside, on a snapshot. See "Large writes" in docs/commit-protocol.md.
enum class Placement : uint8_t {
  kBySize,     // in the committer, unless it turns out to be large or slow
  kAside,      // for work that cannot tell early how long it will take
  kCommitter,  // for bounded work that needs its commit's id throughout
};

// What a policy lets a write's caller do. See branch/write_rights.h.
struct WriteRights {
  Visibility visible;  // its queries and its errors know nothing else
  Visibility writable;
  std::string_view action = "change";  // static text, to name in a denial
  std::optional<std::string> actor;    // to name there, if it is not the commit's
};

// Asks for a commit that leaves the branch where it is: see branch/proposals.h.
struct Proposing {
  ProposalKind kind = ProposalKind::kUnpublished;
  std::optional<Ulid> base;  // an unattached commit to follow, in place of the branch's head
};

// Has another thread run the task, and does not fail.
using HandOver = std::function<void(const std::function<void()>& task)>;

class WriteRouter;
class WriteWitness;

// What every kind of write may carry.
struct WriteOptions {
  std::string branch = "main";
  std::optional<std::string> actor;
  std::optional<std::string> message;
  Preconditions preconditions;
  std::optional<Idempotency> idempotency;
  OnConflict on_conflict = OnConflict::kFail;  // for the write's own Prepare to honour
  // Ends a wait for other writers. Time spent preparing the write aside does not count.
  Microseconds timeout = std::chrono::seconds(30);
  // The steady time from which that counts, if it is earlier than the call.
  std::optional<Microseconds> arrived;
  // May be null. Setting it ends that wait too, with kCancelled.
  std::shared_ptr<const std::atomic<bool>> cancelled;
  Placement placement = Placement::kBySize;
  std::optional<Proposing> proposal;
  std::optional<std::string> publisher;  // of the proposal that this write publishes
  // For a server that has peers: see branch/write_hooks.h.
  std::shared_ptr<WriteRouter> router;
  std::shared_ptr<WriteWitness> witness;
  WriteRights rights;
  // May be empty. For Graph::submit: takes the call of `done` off the committer, which every write
  // to the branch waits for. It is not used once `done` has been called.
  HandOver hand_over;
};

struct Draft;

// The part of a write that needs the very commit. It gets the draft that is committed, which has
// the write's changes, and may amend the result. After a Prepare that ran aside that is another
// draft, on a later base, and false means that the write must be prepared again.
using CommitStep = std::function<Result<bool>(Draft& draft, WriteResult& result)>;

// What must be unchanged for a write that was prepared aside to follow later commits.
enum class Reliance : uint8_t {
  kTablesRead,   // the schema, and each table that the draft's snapshots were asked for
  kWholeBranch,  // everything
  kOwnChecks,    // nothing: its steps check the rows that have changed, and make all its changes
};

// Judges the work on a draft as it goes.
class WorkMeter {
 public:
  virtual ~WorkMeter() = default;
  virtual Status check(const Draft& draft, uint64_t rows) = 0;
  virtual Interrupt limit(Interrupt interrupt) const { return interrupt; }
};

// One attempt at a commit.
struct Draft {
  const BranchState& base;
  const WriteOptions& options;
  CommitLabel label;
  Microseconds now;  // the commit's time or, aside, the attempt's
  Environment& environment;
  SnapshotEditor editor;
  // Makes this a merge commit, which is stored even if the editor has no changes.
  BranchStatePtr merged_source;
  // Whether an earlier attempt was overtaken by a commit made after this write arrived. An attempt
  // on a view that was already stale then is no race, and must not end in kReadSetConflict.
  bool lost_race = false;
  // If `base` follows other writes of its group: the state before those, which is in the log. They
  // may drop out of the next attempt or come out otherwise, and that is no rival's doing.
  const BranchState* before_group = nullptr;
  // If set, a DraftWriter's generated ids count up from here instead of being random.
  std::optional<Ulid> first_repeatable_id;

  // Whether other commits may yet come between `base` and this one. `label` is then provisional.
  bool is_aside = false;
  bool has_provisional_marks = false;  // see mark_origin()
  Reliance relies_on = Reliance::kTablesRead;
  std::vector<CommitStep> at_commit;
  // The objects that its rows name and those of `base` do not, if that has been worked out aside.
  std::optional<std::vector<BlobObject>> new_blobs;
  // Whether the rights to what it writes in bulk were checked aside, so that the committer need
  // only check the rows that it writes one by one.
  bool has_checked_bulk_rights = false;
  WorkMeter* meter = nullptr;

  const BranchState& stored_base() const { return before_group ? *before_group : base; }

  // To be called as the work goes on, with how many rows it is known to involve. A failure must end
  // the Prepare, which is then run again elsewhere or on a later base.
  Status check_size(uint64_t rows) const { return meter ? meter->check(*this, rows) : Status(); }
  // For the reads of a Prepare, so that a slow one is ended in the same way.
  Interrupt limited(const Interrupt& own) const { return meter ? meter->limit(own) : own; }
};

// Makes a write's changes in draft.editor and returns its result, which an idempotency key replays.
// It runs after the preconditions have held, on any thread, and perhaps several times, so it
// has no effect outside the draft and what it owns. A failure discards the draft; no changes mean
// no commit.
using Prepare = std::function<Result<WriteResult>(Draft& draft)>;

}  // namespace omnigraph

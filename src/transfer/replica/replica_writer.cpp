#include "transfer/replica/replica_writer.h"

#include <algorithm>
#include <string>
#include <vector>

#include <fmt/ranges.h>

#include "base/bytes.h"
#include "base/hash.h"
#include "base/strings.h"
#include "branch/branch_table.h"
#include "branch/context.h"
#include "branch/idempotency.h"
#include "lang/schema/annotations.h"
#include "transfer/replica/apply_change_block.h"
#include "write/migrate/migrate.h"

namespace omnigraph {
namespace {

std::string feed_position_key(const FeedStep& step) {
  std::string key = "r";
  ByteWriter(key).fixed(step.filter_digest);
  return key;
}

constexpr std::string_view kSourcePurgeKey = "p";

// Empty if there is none.
Result<std::string> read_replica_record(const Snapshot& snapshot, std::string_view key) {
  const Table& table = snapshot.table(kAncestryTable);
  const std::optional<Ordinal> ordinal = OG_TRY(table.find(key));
  if (!ordinal) return std::string();
  const Row row = OG_TRY(table.row(*ordinal));
  return std::string(row.values[0].as_string());
}

Status put_replica_record(SnapshotEditor& editor, std::string key, std::string bytes) {
  const Row row{.id = std::move(key), .values = {Value(std::move(bytes))}};
  if (const auto ordinal = OG_TRY(editor.snapshot().table(kAncestryTable).find(row.id))) {
    editor.replace(kAncestryTable, *ordinal, row);
  } else {
    OG_TRY(editor.add(kAncestryTable, row));
  }
  return {};
}

// The source's epoch of the latest purge that the replica has been told of, or 0.
Result<uint64_t> known_source_purge(const Snapshot& snapshot) {
  const std::string bytes = OG_TRY(read_replica_record(snapshot, kSourcePurgeKey));
  return bytes.empty() ? uint64_t{0} : ByteReader(bytes).fixed<uint64_t>();
}

Status set_source_purge(SnapshotEditor& editor, uint64_t purge) {
  std::string bytes;
  ByteWriter(bytes).fixed(purge);
  // A large write that is under way notices upkeep only by the number of rows, so one is added.
  OG_TRY(put_replica_record(editor, std::string(kSourcePurgeKey) + bytes, bytes));
  return put_replica_record(editor, std::string(kSourcePurgeKey), bytes);
}

Failure block_is_older_than_a_purge(const FeedStep& step) {
  return fail(Reason::kInvalidInput,
              "it was read before a purge that the replica has been told of since, and may hold "
              "the purged data; read the feed again from `--start after:{}`",
              step.after.text());
}

// A branch's id is above its parent's, so positions order all the commits of a first-parent line.
bool is_earlier_in_feed(Ulid commit, Ulid other) {
  return position_of(commit) < position_of(other);
}

bool goes_on_from(const FeedStep& step, Ulid held) {
  return held == step.after || held == step.quiet_until ||
         (position_of(held).branch == position_of(step.quiet_until).branch &&
          is_earlier_in_feed(step.after, held) && is_earlier_in_feed(held, step.quiet_until));
}

Failure feed_does_not_join(const FeedStep& step, Ulid held) {
  const std::string cause =
      is_earlier_in_feed(held, step.after)
          ? "the input has a gap: it lacks the changes up to commit " + step.after.text()
          : "it was applied long ago, or comes after the block of a later commit, or is of another "
            "history";
  return Failure(make_error(Reason::kInvalidInput,
                            "{0}. The branch has the feed up to commit {1}, so go on from `--start "
                            "after:{1}`",
                            cause, held.text())
                     .with("applied_commit_id", held.text()));
}

// A replica follows the drops that were allowed on its source. A branch that is not known to be one
// may hold values that the source never had.
Status check_first_block_discards_nothing(const FeedStep& step, const Draft& draft) {
  const MigrationPlan plan{.result = draft.editor.snapshot().shared_schema()};
  const std::vector<std::string> lost = OG_TRY(discarded_data(plan, draft.base.snapshot));
  if (lost.empty()) return {};
  return fail(Reason::kInvalidInput,
              "this would lose data ({}) on a branch that has not followed this feed; if it is a "
              "copy of the source, say so with `--after {}`",
              fmt::join(lost, ", "), step.after.text());
}

}  // namespace

Result<bool> ReplicaWriter::apply(const FeedStep& step) {
  bool has_committed = false;
  if (step.block) {
    const Result<WriteOutcome> outcome = commit_change_block(step);
    if (!outcome) {
      return Failure(
          outcome.error().within("the block of commit " + in_quotes(step.commit.text())));
    }
    has_committed = !outcome->replayed;
  }
  if (!has_committed) {
    OG_TRY(pass_over({.filter_digest = step.filter_digest,
                      .after = step.after,
                      .quiet_until = step.commit,
                      .commit = step.commit,
                      .last_purge = step.last_purge}));
  }
  after_.reset();
  return has_committed;
}

Status ReplicaWriter::refuse_blocks_read_before(uint64_t purge) {
  purges_.reset();
  const auto raise = [&](SnapshotEditor& editor) -> Status {
    if (OG_TRY(known_source_purge(editor.snapshot())) >= purge) return {};
    return set_source_purge(editor, purge);
  };
  const std::vector<BranchInfo> branches = OG_TRY(graph_.branches());
  return graph_.objects().overlap(branches.size(), [&](size_t index) -> Status {
    Status raised = run_upkeep(branches[index].name, raise);
    // The branch may have been deleted meanwhile.
    if (!raised && raised.error().reason() != Reason::kNotFound) return raised;
    return {};
  });
}

Result<std::span<const PurgeRecord>> ReplicaWriter::purges_after(const FeedStep& step) {
  if (!step.precedes_a_purge) return std::span<const PurgeRecord>();
  if (!purges_) {
    Retention& retention = graph_.context().logs->retention();
    const RetentionPtr latest = OG_TRY(retention.renew());
    std::vector<PurgeRecord> all;
    OG_TRY(visit_purges(retention, *latest, 0, [&](const PurgeRecord& purge, const auto&) {
      std::ranges::sort(all.emplace_back(purge).rows);
      return true;
    }));
    purges_ = std::move(all);
  }
  return std::span<const PurgeRecord>(*purges_);
}

Result<WriteOutcome> ReplicaWriter::commit_change_block(const FeedStep& step) {
  const ReceivedChangeBlock& block = *step.block;
  SchemaPtr desired;
  if (block.schema) {
    desired =
        OG_TRY(parse_stored_schema(block.schema->source, "schema_source", graph_.environment()));
  }
  WriteOptions options = options_;
  if (block.message) options.message = block.message;
  const BranchStatePtr known = OG_TRY(graph_.known_head(options.branch));
  const std::optional<Position> position = OG_TRY(find_position(known->snapshot, step));
  const std::string run =
      position && position->run != 0 ? fmt::format(":{:x}", position->run) : std::string();
  // A graph of format 1 has its blocks under their whole digests. Those too are of one run only.
  options.idempotency = Idempotency{"block:" + to_hex(bytes_of(block.digest)) + run, block.digest};
  GraphContext& context = graph_.context();
  if (auto replay = OG_TRY(find_replay(context, known->snapshot, options, context.now()))) {
    return *std::move(replay);
  }
  // A purge leaves keys as they are, and a guess could be tested against more of the digest.
  options.idempotency->key =
      fmt::format("block:{}:{:x}:{}{}", step.commit.text(), step.filter_digest,
                  to_hex(bytes_of(block.digest).substr(0, 2)), run);
  const std::span<const PurgeRecord> purges = OG_TRY(purges_after(step));
  return graph_.write(options, [&](Draft& draft) -> Result<WriteResult> {
    std::optional<Position> held = OG_TRY(find_position(draft.base.snapshot, step));
    if (held && !goes_on_from(step, held->commit)) return feed_does_not_join(step, held->commit);
    if (step.last_purge && !after_ &&
        *step.last_purge < OG_TRY(known_source_purge(draft.base.snapshot))) {
      return block_is_older_than_a_purge(step);
    }
    OG_TRY(apply_change_block(step, desired.get(), purges, draft));
    if (!held) {
      held = OG_TRY(first_position(draft.base.snapshot, step));
      OG_TRY(check_first_block_discards_nothing(step, draft));
    }
    OG_TRY(record(draft.editor, step, {step.commit, held->run}));
    return WriteResult();
  });
}

// Upkeep, since a block that changes nothing makes no commit.
Status ReplicaWriter::pass_over(const FeedStep& step) {
  const auto move_on = [&](SnapshotEditor& editor) -> Status {
    std::optional<Position> held = OG_TRY(find_position(editor.snapshot(), step));
    if (!held) {
      held = OG_TRY(first_position(editor.snapshot(), step));
    } else if (held->commit == step.commit || is_earlier_in_feed(step.commit, held->commit)) {
      return after_ ? record(editor, step, *held) : Status();
    }
    if (!goes_on_from(step, held->commit)) return feed_does_not_join(step, held->commit);
    return record(editor, step, {step.commit, held->run});
  };
  return run_upkeep(options_.branch, move_on);
}

Status ReplicaWriter::run_upkeep(std::string_view branch,
                                 const std::function<Status(SnapshotEditor&)>& edit) {
  return graph_.branch_table().with_branch(branch, [&](const OpenBranchPtr& open) -> Status {
    OG_TRY(open->known());
    return unknown_outcome_as_failure(open->committer().run(
        {.evaluate = [&](EntryBuilder& builder) { return builder.add_upkeep(edit); },
         .deadline = graph_.context().deadline_in(options_.timeout),
         .cancelled = options_.cancelled}));
  });
}

Result<std::optional<ReplicaWriter::Position>> ReplicaWriter::find_position(
    const Snapshot& snapshot, const FeedStep& step) {
  if (after_) return Position{*after_, new_run_};
  const std::string bytes = OG_TRY(read_replica_record(snapshot, feed_position_key(step)));
  if (bytes.empty()) return std::nullopt;
  ByteReader in(bytes);
  const Position position{in.fixed<Ulid>(), in.fixed<uint64_t>()};
  if (!in.ok()) return corrupt("ancestry", "a replica's position has the wrong size");
  return position;
}

// Rows that were loaded from a baseline do not say which commit they are of.
Result<ReplicaWriter::Position> ReplicaWriter::first_position(const Snapshot& snapshot,
                                                              const FeedStep& step) {
  if (position_of(step.after) == CommitPosition{kMainBranch, 1, 0}) return Position{step.after};
  const auto is_empty = [&](const EntityTypePtr& type) {
    return snapshot.table(type->id).row_count() == 0;
  };
  if (!step.is_filtered() && std::ranges::all_of(snapshot.schema().types, is_empty)) {
    return fail(Reason::kInvalidInput,
                "the input has a gap: the branch is empty, but the changes up to commit {0} are "
                "missing. Go from `--start beginning`, or if the source was empty then, add "
                "`--after {0}`",
                step.after.text());
  }
  assumed_start_ = step.after;
  return Position{step.after};
}

Status ReplicaWriter::record(SnapshotEditor& editor, const FeedStep& step,
                             Position position) const {
  // The branch may follow another source from here on, whose epochs are its own.
  if (after_ && step.last_purge &&
      *step.last_purge < OG_TRY(known_source_purge(editor.snapshot()))) {
    OG_TRY(set_source_purge(editor, *step.last_purge));
  }
  std::string bytes;
  ByteWriter out(bytes);
  out.fixed(position.commit);
  out.fixed(position.run);
  return put_replica_record(editor, feed_position_key(step), std::move(bytes));
}

}  // namespace omnigraph

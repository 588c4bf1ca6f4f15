#include <algorithm>
#include <atomic>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "admin/purge/purge.h"
#include "api/changes/change_parser.h"
#include "api/changes/feed_reader.h"
#include "api/describe.h"
#include "api/errors.h"
#include "api/operations/all.h"
#include "api/state_fields.h"
#include "base/limits.h"
#include "text/text_input.h"
#include "transfer/replica/replica_writer.h"

namespace omnigraph {
namespace {

// A block is held in memory, and a server has other callers.
constexpr size_t kMaxServedChangeBlockBytes = kMaxLineBytes;
constexpr size_t kMaxOwnChangeBlockBytes = 2 * kGiB;

// One request's share of the memory for a server's blocks. The limits on bodies and on memory leave
// out a request that may go on for ever.
class ChangeBlockMemory {
 public:
  ChangeBlockMemory() = default;
  ChangeBlockMemory(const ChangeBlockMemory&) = delete;
  ChangeBlockMemory& operator=(const ChangeBlockMemory&) = delete;
  ~ChangeBlockMemory() { all_bytes_ -= own_bytes_; }

  Status hold(size_t bytes) {
    if (bytes > kCapacityBytes) return over_limit("block_memory_bytes", kCapacityBytes, bytes);
    const size_t before = std::exchange(own_bytes_, bytes);
    if ((all_bytes_ += bytes - before) <= kCapacityBytes || bytes <= before) return {};
    return fail(Reason::kOverloaded, "the server holds too many large blocks");
  }

 private:
  static constexpr size_t kCapacityBytes = 1 * kGiB;
  static inline std::atomic<size_t> all_bytes_ = 0;
  size_t own_bytes_ = 0;
};

// The blocks before the one that failed stay.
Error with_earlier_commits(const Error& error, uint64_t commit_count) {
  Json disposition = error_body(error)["disposition"];
  if (commit_count == 0 || disposition["effects"] != Json("none")) return error;
  disposition.set("effects", "partial");
  return error.within("stopped after " + counted(Json(commit_count), "commit"))
      .with("disposition", std::move(disposition));
}

// The replica must lose the data before it takes blocks that lack it.
Status repeat_purges(Context& context, ReplicaWriter& writer, const FeedStep& next,
                     const Json::Array& purges) {
  if (purges.empty()) return {};
  if (const Status allowed = context.allow({Action::kAdmin}); !allowed) {
    return Failure(
        allowed.error().within("the feed tells of a purge, which the replica must repeat"));
  }
  std::vector<PurgeRecord> records;
  for (const Json& listed : purges) {
    if (listed["redacted"] == Json(true)) {
      return fail(Reason::kInvalidInput,
                  "the feed tells of a purge, which the replica must repeat, but not what it "
                  "erased; read the feed as an actor who may read every branch of the source");
    }
    records.push_back(OG_TRY(read_purge(listed)));
    records.back().actor = context.actor;
  }
  // A purge cannot be undone, so this first makes sure that the branch follows this feed.
  OG_TRY(writer.apply({.filter_digest = next.filter_digest,
                       .after = next.after,
                       .quiet_until = next.after,
                       .commit = next.after,
                       .last_purge = next.last_purge}));
  OG_TRY(writer.refuse_blocks_read_before(next.last_purge.value_or(0)));
  for (const PurgeRecord& record : records) {
    OG_TRY(repeat_purge(context.graph(), record, context.interrupt));
  }
  // Again, for the branches that were created meanwhile.
  return writer.refuse_blocks_read_before(next.last_purge.value_or(0));
}

Result<Json> apply_changes(Context& context, const Request& request) {
  const WriteOptions options{.branch = request.text("branch"),
                             .actor = context.actor,
                             .timeout = *request.duration("timeout")};
  OG_TRY(context.allow({Action::kChange, options.branch}));
  OG_TRY(context.graph().head(options.branch));
  std::optional<Ulid> after;
  if (request.has("after")) after = OG_TRY(parse_commit_id(request.text("after")));
  const auto text = OG_TRY(open_text(*context.input, request.text("data_file")));
  ChangeBlockMemory memory;
  FeedReader reader(
      context.graph(), *text,
      context.owns_process ? kMaxOwnChangeBlockBytes : kMaxServedChangeBlockBytes,
      [&](size_t bytes) { return context.owns_process ? Status() : memory.hold(bytes); });
  ReplicaWriter writer(context.graph(), options, after);
  uint64_t block_count = 0;
  uint64_t commit_count = 0;
  const auto apply_all = [&]() -> Status {
    while (std::optional<FeedStep> step = OG_TRY(reader.next())) {
      OG_TRY(context.allow({Action::kChange, options.branch}));
      OG_TRY(repeat_purges(context, writer, *step, reader.take_purges()));
      // Anyone could put the flag on a block, and it lets some broken rules through.
      if (step->precedes_a_purge && !context.allow({Action::kAdmin}))
        step->precedes_a_purge = false;
      if (step->block && step->block->schema) {
        OG_TRY(context.allow({.action = Action::kSchemaApply, .target_branch = options.branch}));
      }
      if (OG_TRY(writer.apply(*step))) ++commit_count;
      block_count += step->block_count;
    }
    return {};
  };
  if (const Status applied = apply_all(); !applied) {
    const bool may_read = context.allow({Action::kRead, options.branch}).has_value();
    return Failure(with_earlier_commits(may_read ? applied.error() : without_rows(applied.error()),
                                        commit_count));
  }
  Json result = Json::object({{"branch", options.branch},
                              {"block_count", block_count},
                              {"commit_count", commit_count},
                              {"cursor", reader.cursor()}});
  if (const std::optional<Ulid> start = writer.assumed_start()) {
    result.set("notices",
               Json::array({fmt::format("the branch had not followed this feed before, and was "
                                        "taken to hold the source as of commit {}",
                                        start->text())}));
  }
  return result;
}

std::string describe_applied_changes(const Json& result) {
  const std::string line =
      fmt::format("applied {} in {}\n", counted(result["block_count"], "block"),
                  counted(result["commit_count"], "commit"));
  return result["cursor"].is_null() ? line
                                    : fmt::format("{}cursor: {}\n", line, plain(result["cursor"]));
}

}  // namespace

void add_replica_operations(std::vector<Operation>& table) {
  table.push_back({
      .name = "changes_apply",
      .command = "changes apply",
      .summary = "Replay another graph's change feed",
      .details = "Each block becomes one commit, of its schema and its rows together. It stops at "
                 "a gap in the feed, also since an earlier call, and at a block that does not fit. "
                 "A block sent again within a day is skipped.",
      .example = "omnigraph changes apply --data page.json copy.omni",
      .writes = true,
      .endless = true,
      .fields = {branch_field("The branch that is to be the copy."),
                 {.name = "after",
                  .help =
                      "The source's commit that the branch holds now, as after loading a baseline.",
                  .value_name = "COMMIT"},
                 {.name = "timeout",
                  .type = FieldType::kDuration,
                  .help = "How long a block may wait for its commit.",
                  .fallback = 30}},
      .input = Input{.help = "The JSON of `changes poll`, `changes follow` or `commit changes`."},
      .routes = {{"POST", "/changes/apply", "applyChanges", Body::kRaw}},
      .result = "{branch: string, block_count: integer, commit_count: integer, cursor: string?, "
                "notices?: [string]}",
      .reasons = {Reason::kInvalidSchema, Reason::kConstraintViolation, Reason::kKeyConflict},
      .run = apply_changes,
      .describe = describe_applied_changes,
  });
}

}  // namespace omnigraph

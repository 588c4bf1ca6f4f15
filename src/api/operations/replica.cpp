#include <algorithm>
#include <atomic>
#include <optional>
#include <string>
#include <utility>

#include "api/describe.h"
#include "api/errors.h"
#include "api/operations/all.h"
#include "api/state_fields.h"
#include "base/limits.h"
#include "base/text_input.h"
#include "graph/replica/apply_block.h"
#include "graph/replica/block_reader.h"

namespace omnigraph {
namespace {

// A block is held in memory, and a server has other callers.
constexpr size_t kMaxServedBlockBytes = kMaxLineBytes;
constexpr size_t kMaxOwnBlockBytes = 2 * kGiB;

// One request's share of the memory for a server's blocks. The limits on bodies and on memory leave
// out a request that may go on for ever.
class BlockMemory {
 public:
  BlockMemory() = default;
  BlockMemory(const BlockMemory&) = delete;
  BlockMemory& operator=(const BlockMemory&) = delete;
  ~BlockMemory() { all_bytes_ -= own_bytes_; }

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

Result<Json> apply_changes(Context& context, const Request& request) {
  const WriteOptions options{.branch = request.text("branch"),
                             .actor = context.actor,
                             .timeout = *request.duration("timeout")};
  OG_TRY(context.allow({Action::kChange, options.branch}));
  OG_TRY(context.graph().head(options.branch));
  const auto text = OG_TRY(open_text(*context.input, request.text("data_file")));
  BlockMemory memory;
  BlockReader reader(
      *text, context.owns_process ? kMaxOwnBlockBytes : kMaxServedBlockBytes,
      [&](size_t bytes) { return context.owns_process ? Status() : memory.hold(bytes); });
  uint64_t latest_version = 0;
  uint64_t block_count = 0;
  uint64_t commit_count = 0;
  const auto apply_all = [&]() -> Status {
    while (const std::optional<Json> block = OG_TRY(reader.next())) {
      OG_TRY(context.allow({Action::kChange, options.branch}));
      if (block->find("schema_source") != nullptr) {
        OG_TRY(context.allow({.action = Action::kSchemaApply, .target_branch = options.branch}));
      }
      const uint64_t version =
          (*block)["cause"]["manifest_version"].as_uint().value_or(latest_version);
      const WriteOutcome outcome =
          OG_TRY(apply_block(context.graph(), *block, options, version < latest_version));
      latest_version = std::max(latest_version, version);
      ++block_count;
      if (outcome.commit && !outcome.replayed) ++commit_count;
    }
    return {};
  };
  if (const Status applied = apply_all(); !applied) {
    return Failure(with_earlier_commits(applied.error(), commit_count));
  }
  return Json::object({{"branch", options.branch},
                       {"block_count", block_count},
                       {"commit_count", commit_count},
                       {"cursor", reader.cursor()}});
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
                 "the first block that does not fit. A block sent again within a day is skipped.",
      .example = "omnigraph changes apply --data page.json copy.omni",
      .writes = true,
      .endless = true,
      .fields = {branch_field("The branch that is to be the copy."),
                 {.name = "timeout",
                  .type = FieldType::kDuration,
                  .help = "How long a block may wait for its commit.",
                  .fallback = 30}},
      .input = Input{.help = "The JSON of `changes poll`, `changes follow` or `commit changes`."},
      .routes = {{"POST", "/changes/apply", "applyChanges", Body::kRaw}},
      .result = "{branch: string, block_count: integer, commit_count: integer, cursor: string?}",
      .reasons = {Reason::kInvalidSchema, Reason::kConstraintViolation, Reason::kKeyConflict},
      .run = apply_changes,
      .describe = describe_applied_changes,
  });
}

}  // namespace omnigraph

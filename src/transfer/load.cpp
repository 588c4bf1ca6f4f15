#include "transfer/load.h"

#include <limits>
#include <memory>
#include <utility>

#include "branch/base_changes.h"
#include "branch/context.h"
#include "branch/pin.h"
#include "branch/rehearsal.h"
#include "branch/write_rights.h"
#include "transfer/load/bulk/bulk_commit.h"
#include "transfer/load/inline_load.h"
#include "transfer/load/load_rules.h"
#include "transfer/load/load_source.h"
#include "transfer/load/load_target.h"
#include "transfer/load/restricted_staging.h"
#include "write/write_marks.h"

namespace omnigraph {
namespace {

// An overwrite of larger tables is written as segments, however small its input.
constexpr uint64_t kMostRowsOverwrittenInline = 10'000;
// An idempotency key's record keeps a file of rejects up to this size.
constexpr size_t kMostReplayedRejectsBytes = kMiB;

class Loader {
 public:
  Loader(Graph& graph, LoadSource& source, const LoadOptions& options, WriteOptions write)
      : graph_(graph),
        source_(source),
        options_(options),
        write_(std::move(write)),
        reader_(source, options.file),
        target_(graph, write_, options.from) {}

  Result<LoadOutcome> run() {
    const std::string_view start = OG_TRY(reader_.peek(options_.tuning.inline_bytes + 1));
    if (start.size() <= options_.tuning.inline_bytes) small_text_ = start;
    Result<WriteOutcome> written = small_text_ ? load_small() : load_large();
    if (!written) {
      target_.abandon(written.error());
      return Failure(std::move(written).error());
    }
    LoadOutcome outcome{std::move(written->result).as<LoadResult>(), std::move(written->commit),
                        written->replayed};
    if (input_) outcome.notices = outcome.replayed ? input_->notices : input_->all_notices();
    if (options_.rejects_bytes && !outcome.rejects && !outcome.replayed)
      outcome.rejects = rejects();
    return outcome;
  }

 private:
  // The usual small load asks storage nothing before its commit.
  Result<WriteOutcome> load_small() {
    seal_digest();
    if (!options_.from && options_.mode != LoadMode::kOverwrite) return write_inline();
    const BranchStatePtr head = OG_TRY(target_.head());
    if (target_.is_missing()) {
      OG_TRY(stage_for(head->snapshot));
    } else if (!stage_for(head->snapshot)) {
      // The write repeats the complaint, unless a replay or a precondition comes before it.
      return write_inline();
    }
    if (overwritten_rows(head->snapshot) > kMostRowsOverwrittenInline) return write_bulk();
    if (target_.is_missing()) OG_TRY(rehearse_inline(*head));
    return write_inline();
  }

  Result<WriteOutcome> load_large() {
    const BranchStatePtr head = OG_TRY(target_.head());
    // Reading already stores the Blobs.
    OG_TRY(take_pin());
    input_ = OG_TRY(stage_within_rights(reader_, head->snapshot, options_, write_, [&] {
      if (options_.on_progress) options_.on_progress(source_.progress());
    }));
    seal_digest();
    return write_bulk();
  }

  LoadResult result() const {
    LoadResult result{.branch_created = target_.was_created()};
    for (const StagedTable& table : input_->tables) {
      result.tables.push_back({table.type->kind, table.type->name,
                               table.row_count - table.left_out_count + table.stored_count()});
    }
    if (!options_.rejects_bytes) return result;
    const RowFaults& faults = input_->faults;
    result.rejected = faults.count();
    result.faults = faults.tallies();
    if (faults.rejected_bytes() <= kMostReplayedRejectsBytes) result.rejects = rejects();
    return result;
  }

  std::string rejects() const {
    return rejects_file(input_->faults.rejected_rows(), input_->rejects_header, options_.charset);
  }

  Status take_pin() {
    if (!pin_) pin_.emplace(OG_TRY(LoadPin::take(graph_)));
    return {};
  }

  void seal_digest() {
    if (!write_.idempotency) return;
    Sha256& digest = write_.idempotency->request_digest;
    digest = source_.digest(digest, options_);
  }

  Status stage_for(const Snapshot& snapshot) {
    if (input_ && have_same_types(*input_->schema, snapshot.schema())) return {};
    if (!small_text_) {
      input_ = OG_TRY(restage_input(*input_, snapshot, options_));
      return {};
    }
    StringSource text(*small_text_);
    ChunkReader reader(text, options_.file);
    input_ = OG_TRY(stage_within_rights(reader, snapshot, options_, write_));
    return {};
  }

  uint64_t overwritten_rows(const Snapshot& snapshot) const {
    uint64_t rows = 0;
    for (const StagedTable& table : input_->tables)
      rows += snapshot.table(table.type->id).row_count();
    return options_.mode == LoadMode::kOverwrite ? rows : 0;
  }

  Status rehearse_inline(const BranchState& base) {
    Draft draft = provisional_draft(base, write_, graph_.environment());
    return load_inline(draft, *input_, options_);
  }

  Result<WriteOutcome> write_inline() {
    std::optional<BranchState> first_base;
    bool was_aside = false;
    return target_.write([&](Draft& draft) -> Result<WriteResult> {
      // An attempt aside starts from the head, so whatever has been committed since is a rival's.
      const bool has_raced = draft.lost_race || was_aside;
      was_aside |= draft.is_aside;
      if (first_base && has_raced) OG_TRY(check_overwrite_may_go_on(*input_, *first_base, draft));
      OG_TRY(stage_for(draft.base.snapshot));
      if (!has_raced && options_.mode == LoadMode::kOverwrite) first_base = draft.stored_base();
      OG_TRY(load_inline(draft, *input_, options_));
      return result();
    });
  }

  Result<WriteOutcome> write_bulk() {
    // A missing branch is made only once there is something valid to commit to it.
    CommitStep for_new_branch;
    if (target_.is_missing()) {
      const BranchStatePtr origin = OG_TRY(target_.head());
      if (target_.is_missing()) for_new_branch = OG_TRY(write_segments_beforehand(*origin));
    }
    const ReserveOrdinals reserve = [&](const auto& counts) {
      return graph_.reserve_ordinals(write_.branch, counts, {.cancelled = write_.cancelled});
    };
    return target_.write([&](Draft& draft) -> Result<WriteResult> {
      draft.relies_on = Reliance::kOwnChecks;
      // However few the rows are, this work does not belong in the committer.
      OG_TRY(draft.check_size(std::numeric_limits<uint64_t>::max()));
      CommitStep step = std::exchange(for_new_branch, nullptr);
      if (!step) step = OG_TRY(write_segments(draft.base, reserve));
      draft.at_commit.push_back(std::move(step));
      return result();
    });
  }

  // Null if a cleanup or a purge may have taken objects meanwhile. The write then starts afresh.
  Result<CommitStep> write_segments_beforehand(const BranchState& origin) {
    Retention& retention = graph_.context().logs->retention();
    const uint64_t epoch = retention.known()->epoch;
    Result<CommitStep> step = write_segments(origin, {});
    if (step || (step.error().reason() != Reason::kCorrupt &&
                 step.error().reason() != Reason::kStorageUnavailable)) {
      return step;
    }
    return OG_TRY(retention.current())->epoch == epoch ? std::move(step) : CommitStep();
  }

  // Gives the step that puts them into a commit.
  Result<CommitStep> write_segments(const BranchState& base, const ReserveOrdinals& reserve) {
    OG_TRY(stage_for(base.snapshot));
    OG_TRY(take_pin());
    const auto bulk = std::make_shared<const BulkLoad>(
        OG_TRY(prepare_bulk_load(*input_, base, options_, dependence_of(write_), reserve)));
    for (const TablePlan& plan : bulk->plans) {
      OG_TRY(check_segment_rights(write_, base.snapshot, bulk->preview, plan.type().id));
    }
    const auto commit =
        std::make_shared<BulkCommit>(OG_TRY(BulkCommit::open(*bulk, *input_, options_.mode)));
    OG_TRY(options_.interrupt.check());
    return [this, bulk, commit](Draft& draft, WriteResult&) -> Result<bool> {
      if (options_.mode == LoadMode::kOverwrite) {
        OG_TRY(check_overwrite_may_go_on(*input_, bulk->base, draft));
      }
      draft.has_checked_bulk_rights = true;
      return commit->apply(draft);
    };
  }

  Graph& graph_;
  LoadSource& source_;
  const LoadOptions& options_;
  WriteOptions write_;
  ChunkReader reader_;
  LoadTarget target_;
  std::optional<std::string_view> small_text_;  // the whole input, in the reader's buffer
  std::optional<StagedInput> input_;
  std::optional<LoadPin> pin_;
};

}  // namespace

Result<LoadOutcome> load(Graph& graph, ByteSource& input, const LoadOptions& options,
                         WriteOptions write) {
  const auto source = OG_TRY(LoadSource::open(input, options, write.idempotency.has_value()));
  return Loader(graph, *source, options, std::move(write)).run();
}

}  // namespace omnigraph

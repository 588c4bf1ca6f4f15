#include "admin/repair/refold.h"

#include <algorithm>
#include <chrono>
#include <memory>
#include <set>

#include "admin/reachable.h"
#include "branch/checkpoint.h"
#include "branch/context.h"
#include "storage/memory_store.h"
#include "table/layer_merge.h"
#include "table/segment_stack.h"

namespace omnigraph {
namespace {

// Its new_ulid() gives one chosen id, which a segment writer then takes.
class FixedIdEnvironment final : public Environment {
 public:
  explicit FixedIdEnvironment(Ulid id) : id_(id) {}

  Microseconds wall_time() override { return std::chrono::milliseconds(id_.milliseconds()); }
  Microseconds steady_time() override { return {}; }
  void sleep(Microseconds /*duration*/) override {}
  uint64_t random() override { return draws_++ % 2 == 0 ? id_.high : id_.low; }

 private:
  Ulid id_;
  uint64_t draws_ = 0;
};

// Where a segment lies in a stack; the stack's height if it is not there.
size_t layer_of(const Table& table, Ulid segment) {
  const auto& all = table.segments().all();
  return std::ranges::find(all, segment, [](const SegmentPtr& one) { return one->ref().id; }) -
         all.begin();
}

// The layers of `before` that the one at `layer` of `after` has replaced, if its neighbours show
// it.
std::optional<LayerRange> replaced_layers(const Table& before, const Table& after, size_t layer) {
  const size_t height = before.segments().size();
  const bool is_top = layer + 1 == after.segments().size();
  const size_t first = layer == 0 ? 0 : layer_of(before, after.segments()[layer - 1].ref().id) + 1;
  const size_t past = is_top ? height : layer_of(before, after.segments()[layer + 1].ref().id);
  if (first > past) return std::nullopt;
  return LayerRange{first, past, is_top && after.tail().empty()};
}

// The stored object is replaced only by one that the checkpoint describes exactly.
Result<bool> refold_segment(ObjectStore& store, const Table& before, const Table& after,
                            size_t layer) {
  const SegmentRef& wanted = after.segments()[layer].ref();
  const std::optional<LayerRange> range = replaced_layers(before, after, layer);
  if (!range) return false;
  const auto environment = std::make_shared<FixedIdEnvironment>(wanted.id);
  const auto scratch = std::make_shared<MemoryStore>(environment);
  SegmentStore segments(scratch, environment);
  const auto written = write_merged_layers(segments, before, *range);
  if (!written && written.error().reason() == Reason::kCorrupt) return false;
  if (OG_TRY(written) != wanted) return false;
  const std::string bytes = OG_TRY(scratch->get(wanted.key()));
  const std::unique_ptr<ObjectWriter> writer = OG_TRY(store.open_writer(wanted.key()));
  OG_TRY(writer->append(bytes));
  OG_TRY(writer->finish());
  return true;
}

}  // namespace

Status refold_segments(Graph& survey, const std::function<bool(const SegmentRef&)>& is_damaged) {
  GraphContext& context = survey.context();
  const RetentionPtr retention = OG_TRY(context.logs->retention().renew());
  std::set<Ulid> restored;
  const auto visit = [&](const EntryPtr& entry) -> Status {
    const CommitPosition covered{entry->branch, entry->base.covered_slot, kWholeEntry};
    if (entry->checkpoint.empty() || !retention->keeps(covered)) return {};
    const std::string object = context.logs->object_name(entry->branch, entry->slot);
    const View folded =
        OG_TRY(decode_checkpoint(context.segments, entry->checkpoint, covered, object));
    for (const Table* after : folded.state->snapshot.tables()) {
      for (size_t layer = 0; layer < after->segments().size(); ++layer) {
        const SegmentRef& segment = after->segments()[layer].ref();
        if (!is_damaged(segment) || restored.contains(segment.id)) continue;
        const ViewPtr unfolded = OG_TRY(context.replayer.view_at(covered, Need::kIfKept));
        const Table& before = unfolded->state->snapshot.table(after->type().id);
        if (OG_TRY(refold_segment(survey.objects(), before, *after, layer))) {
          restored.insert(segment.id);
        }
      }
    }
    return {};
  };
  // In this order, a fold's inputs have been restored before it is tried.
  for (const KeptLog& log : OG_TRY(find_kept_logs(survey, *retention))) {
    OG_TRY(visit_entries(survey, log.id(), retention->floor_slot(log.id()), log.head->slot, visit));
  }
  return {};
}

}  // namespace omnigraph

// Work on one row or a few must not grow with what has happened to the others.

#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "history/feed/row_history.h"
#include "notes_graph.h"
#include "segment/page_cache.h"
#include "segment/segment_writer.h"
#include "support/rows.h"
#include "support/test_graph.h"
#include "table/fold.h"
#include "table/order_upkeep.h"
#include "table/ordered_rows.h"
#include "table/snapshot_editor.h"

namespace omnigraph::testing::row_cost {
namespace {

TEST(RowHistoryCost, LeapsOverCommitsThatLeaveTheRowAlone) {
  TestGraph graph(kNotesSchema);
  const EntityTypePtr type = must(graph->head("main"))->snapshot.schema().types[0];
  const auto write = [&](const std::function<Status(DraftWriter&, const Table&)>& change) {
    must(graph->write({}, [&](Draft& draft) -> Result<Json> {
      DraftWriter writer(draft);
      OG_TRY(change(writer, draft.base.snapshot.table(type->id)));
      return Json();
    }));
    must(graph->finish_maintenance());
  };
  const auto put = [&](const std::string& name, const std::string& text) {
    write([&](DraftWriter& writer, const Table&) -> Status {
      OG_TRY(writer.put(*type, {.values = {Value(name), Value(text)}}));
      return {};
    });
  };
  const auto write_others = [&](int commits) {
    for (int commit = 0; commit < commits; ++commit) put("busy", std::to_string(commit));
  };
  const auto operations = [&](const std::string& name, uint64_t most_other_commits) {
    const RowHistory history = must(row_history(*graph, *must(graph->head("main")), type->id, name,
                                                {.most_other_commits = most_other_commits}));
    std::string listed;
    for (const auto& entry : history.entries) listed += std::string(op_name(entry.change.op)) + " ";
    return listed + (history.truncated ? "..." : "end");
  };

  put("early", "a");
  write_others(300);
  put("late", "a");
  put("late", "b");
  put("late", "a");
  write_others(300);
  EXPECT_EQ(operations("early", 150), "insert end");
  EXPECT_EQ(operations("late", 300), "update update insert end");
  EXPECT_EQ(operations("never", 150), "end");

  // No state on either side of these shows the row.
  put("brief", "a");
  write([&](DraftWriter& writer, const Table& table) -> Status {
    OG_TRY(writer.erase(*type, *OG_TRY(table.find("brief"))));
    return {};
  });
  write_others(100);
  EXPECT_EQ(operations("brief", 50), "...");
  EXPECT_EQ(operations("brief", 300), "delete insert end");
}

// With no cache, each page that is walked is a request.
TEST(OrderedRowsCost, DeadRowsAreWalkedOnce) {
  constexpr Ordinal kDead = 6 * kRowsPerGroup;
  const auto environment = seeded_environment(1);
  const auto objects = std::make_shared<MemoryStore>(environment);
  const auto store =
      std::make_shared<SegmentStore>(objects, environment, std::make_shared<PageCache>(0));
  const SchemaPtr schema = must(parse_schema(kNotesSchema, "notes.pg", *environment));
  const EntityType& type = *schema->types[0];
  const auto note = [&](Ordinal ordinal) {
    const std::string name = fmt::format("{:05}{}", ordinal, environment->new_ulid().text());
    return Row{.id = name, .values = {Value(name), Value("")}};
  };
  RowBatch batch(type);
  for (Ordinal row = 0; row < kDead + 100; ++row)
    testing::append_row(batch, row, RowState::kAdded, note(row));
  SegmentWriter writer(*store, type);
  must(writer.append(batch));
  SnapshotEditor editor(Snapshot(store), {1, environment->new_ulid()});
  editor.set_schema(schema);
  must(editor.add_segment(type.id, must(writer.finish())));

  const OrderDefinition order = ordered_indexes(type, TableLayout(type))[0].by_id;
  const auto bytes_to_find_first = [&](const Snapshot& snapshot, Ordinal expected) {
    const Table& table = snapshot.table(type.id);
    const Interrupt never;
    OrderedRows rows(table, order, *must(find_orders(*store, table, order, never)),
                     {.levels = {{}}}, never);
    const uint64_t before = objects->stats().bytes_read;
    EXPECT_EQ(*must(rows.next(1, 1)), std::vector{expected});
    return objects->stats().bytes_read - before;
  };
  const auto erase = [&](SnapshotEditor& from, Ordinal row) {
    from.erase(type.id, row, {.id = std::string(batch.ids.bytes[row])});
  };

  const Snapshot whole = editor.snapshot();
  for (Ordinal row = 0; row < kDead; ++row) erase(editor, row);
  const uint64_t first_walk = bytes_to_find_first(editor.snapshot(), kDead);
  erase(editor, kDead);
  EXPECT_LT(bytes_to_find_first(editor.snapshot(), kDead + 1), first_walk / 6);

  SnapshotEditor folded(must(fold_tails(editor.snapshot())), {2, environment->new_ulid()});
  erase(folded, kDead + 1);
  EXPECT_LT(bytes_to_find_first(folded.snapshot(), kDead + 2), first_walk / 6);
  bytes_to_find_first(whole, 0);
}

}  // namespace
}  // namespace omnigraph::testing::row_cost

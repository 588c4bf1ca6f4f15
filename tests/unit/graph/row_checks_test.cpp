#include <gtest/gtest.h>

#include "admin/repair/row_checks.h"
#include "support/test_graph.h"
#include "table/fold.h"
#include "table/snapshot_editor.h"

namespace omnigraph::testing::row_checks {
namespace {

constexpr uint64_t kNodes = 100;

Row node_row(uint64_t key, int64_t tag, int64_t size = 1) {
  const std::string id = fmt::format("n{}", key);
  return {.id = id, .values = {Value(id), Value(tag), Value(size)}};
}

// A few edits that no DraftWriter checks, so that some break the table.
Snapshot edit_blindly(const Snapshot& base, Environment& chance) {
  const TypeId nodes = base.schema().find_table("N")->id;
  const TypeId edges = base.schema().find_table("E")->id;
  SnapshotEditor editor(base, {2, chance.new_ulid()});
  for (uint64_t edits = 1 + chance.random() % 2; edits > 0; --edits) {
    const auto place = static_cast<Ordinal>(chance.random() % kNodes);
    const uint64_t key = chance.random() % (3 * kNodes);
    const auto tag = static_cast<int64_t>(chance.random() % (3 * kNodes));
    const uint64_t kind = chance.random() % 5;
    const TypeId type = kind < 3 ? nodes : edges;
    if (!must(editor.snapshot().table(type).contains(place))) continue;
    const Row old = must(editor.snapshot().table(type).row(place));
    if (kind == 0) {
      must(editor.add(nodes, node_row(key, tag)));
    } else if (kind == 1) {
      editor.replace(nodes, place, node_row(place, tag, key % 4 == 0 ? 99 : 2));
    } else if (kind == 4) {
      Row edge = old;
      edge.id = chance.new_ulid().text();
      must(editor.add(edges, edge));
    } else {
      editor.erase(type, place, old);
    }
  }
  return chance.random() % 2 == 0 ? must(fold_tails(editor.snapshot())) : editor.snapshot();
}

TEST(RowChecks, CheckingWhatDiffersAgreesWithCheckingEveryRow) {
  TestGraph graph(
      "node N { key: String @key  tag: I64 @unique  size: I64  @range(size, 0..9) }\n"
      "edge E: N -> N @card(0..2)");
  const Snapshot empty = must(graph->head("main"))->snapshot;
  SnapshotEditor editor(empty, {1, graph.environment().new_ulid()});
  for (uint64_t key = 0; key < kNodes; ++key) {
    must(editor.add(empty.schema().find_table("N")->id, node_row(key, static_cast<int64_t>(key))));
  }
  for (Ordinal index = 0; index < kNodes; ++index) {
    // Nodes have two edges, one or none.
    Row edge{.id = fmt::format("e{}", index)};
    edge.source = index % 70;
    edge.target = index % 20;
    must(editor.add(empty.schema().find_table("E")->id, edge));
  }
  const Snapshot base = must(fold_tails(editor.snapshot()));

  int sound = 0;
  int broken = 0;
  for (int round = 0; round < 60; ++round) {
    const Snapshot earlier = edit_blindly(base, graph.environment());
    const Snapshot state = edit_blindly(base, graph.environment());
    for (const EntityTypePtr& type : base.schema().types) {
      const Snapshot& like = must(find_fault_in_rows(earlier, *type)) ? base : earlier;
      const std::optional<std::string> fault = must(find_fault_in_rows(state, *type));
      EXPECT_EQ(is_as_sound_as(state, like, *type).value_or(false), !fault)
          << "round " << round << ", " << type->name << ": " << fault.value_or("sound");
      ++(fault ? broken : sound);
    }
  }
  EXPECT_GT(sound, 20);
  EXPECT_GT(broken, 20);
}

}  // namespace
}  // namespace omnigraph::testing::row_checks

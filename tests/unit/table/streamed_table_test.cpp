// A table that streams have made large, whose keys lie in small pages that are not cached.

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "base/hash_map.h"
#include "disk_in_memory.h"
#include "segment/page_layout.h"
#include "segment/segment_writer.h"
#include "segment/table_layout.h"
#include "support/results.h"
#include "support/rows.h"
#include "table/fold.h"
#include "table/segment_stack.h"
#include "table/snapshot_editor.h"

namespace omnigraph {
namespace {

using testing::must;

constexpr Ordinal kRows = kRowsOfUncachedSegment + 20'000;

std::string id_of(Ordinal ordinal) { return "event-" + std::to_string(ordinal); }
Row row_of(const std::string& id) {
  return {.id = id, .values = {Value(id)}, .stream = std::string(90, 's') + id};
}

// One segment, merged from three. It is slow to write, so tests share it.
struct WrittenSegment {
  explicit WrittenSegment(bool has_states) {
    const EntityType& type = *schema->types[0];
    SnapshotEditor editor = new_editor();
    for (Ordinal first = 0; first < kRows; first += kRows / 3) {
      RowBatch batch(type);
      for (Ordinal ordinal = first; ordinal < first + kRows / 3; ++ordinal) {
        Row row = row_of(id_of(ordinal));
        if (!has_states) row.stream.clear();
        testing::append_row(batch, ordinal, RowState::kAdded, row);
      }
      SegmentWriter writer(editor.snapshot().store(), type);
      must(writer.append(batch));
      must(editor.add_segment(type.id, must(writer.finish())));
    }
    const Compaction compaction = must(plan_compactions(editor.snapshot())).at(0);
    merged = must(run_compaction(editor.snapshot(), compaction)).value_or(SegmentRef());
  }

  // With no rows, and nothing cached.
  SnapshotEditor new_editor() const {
    SnapshotEditor editor(Snapshot(std::make_shared<SegmentStore>(objects, environment)), {1, {}});
    editor.set_schema(schema);
    return editor;
  }

  std::shared_ptr<Environment> environment = seeded_environment(1);
  std::shared_ptr<ObjectStore> objects = std::make_shared<testing::DiskInMemory>(environment);
  SchemaPtr schema = must(parse_schema("node Event { slug: String @key }", "e.pg", *environment));
  SegmentRef merged;
};

const WrittenSegment& streamed() {
  static const WrittenSegment segment(true);
  return segment;
}

class StreamedTable : public ::testing::Test {
 protected:
  void open(const WrittenSegment& segment) {
    objects_ = segment.objects;
    schema_ = segment.schema;
    editor_ = segment.new_editor();
    must(editor_.add_segment(type().id, segment.merged));
    ASSERT_EQ(table().row_count(), kRows);
  }

  const EntityType& type() const { return *schema_->types[0]; }
  const Table& table() const { return editor_.snapshot().table(type().id); }
  SnapshotEditor& editor() { return editor_; }
  void fold() { editor_ = SnapshotEditor(must(fold_tails(editor_.snapshot())), {3, {}}); }

  std::vector<Ordinal> find(const std::vector<std::string>& ids) const {
    const std::vector<std::string_view> views(ids.begin(), ids.end());
    return must(table().find_many(views, Reuse::kUnlikely));
  }
  // What a stream does for a line. Returns the bytes that this read from the store.
  uint64_t look_up(Ordinal ordinal) {
    const uint64_t before = objects_->stats().bytes_read;
    EXPECT_EQ(find({id_of(ordinal)}), std::vector{ordinal});
    must(table().gather(kStreamColumn, {&ordinal, 1}));
    return objects_->stats().bytes_read - before;
  }
  uint64_t gets() const { return objects_->stats().gets; }

 private:
  std::shared_ptr<ObjectStore> objects_;
  SchemaPtr schema_;
  SnapshotEditor editor_ = streamed().new_editor();
};

TEST_F(StreamedTable, ALineReadsThreeSmallPagesAndANewKeyMostlyNone) {
  open(streamed());
  for (const Ordinal ordinal : {0U, 123'456U, kRows / 2}) {
    look_up(ordinal);  // the page directories
    const uint64_t before = gets();
    EXPECT_LT(look_up(ordinal), 8 * kKiB);
    EXPECT_EQ(gets() - before, 3);
  }

  std::vector<std::string> absent;
  for (Ordinal ordinal = kRows; ordinal < kRows + 20'000; ++ordinal)
    absent.push_back(id_of(ordinal));
  EXPECT_EQ(find(absent), std::vector(absent.size(), kNoOrdinal));
  const uint64_t before = gets();
  EXPECT_EQ(find(absent), std::vector(absent.size(), kNoOrdinal));
  EXPECT_LT(gets() - before, absent.size() / 50);
}

TEST_F(StreamedTable, QueriesStillCacheItsIds) {
  open(streamed());
  std::mt19937 random(1);
  std::vector<Ordinal> ordinals(20'000);
  for (Ordinal& ordinal : ordinals) ordinal = random() % kRows;
  for (const bool is_warm : {false, true}) {
    const uint64_t before = gets();
    const Column ids = must(table().gather(kIdColumn, ordinals));
    EXPECT_EQ(gets() == before, is_warm);
    for (size_t i = 0; i < ordinals.size(); ++i) ASSERT_EQ(ids.bytes[i], id_of(ordinals[i]));
  }
}

TEST_F(StreamedTable, OtherReadersStillCacheItsKeys) {
  open(streamed());
  EXPECT_EQ(must(table().find(id_of(123'456))), 123'456);
  const uint64_t before = gets();
  EXPECT_EQ(must(table().find(id_of(123'456))), 123'456);
  EXPECT_EQ(gets(), before);
}

TEST_F(StreamedTable, RowsThatAlternateBetweenLayersReadEachPageOnce) {
  open(streamed());
  std::vector<Ordinal> ordinals(2000);
  std::iota(ordinals.begin(), ordinals.end(), 0);
  for (Ordinal ordinal = 0; ordinal < ordinals.size(); ordinal += 2) {
    editor().replace(type().id, ordinal, row_of(id_of(ordinal)));
  }
  fold();
  const uint64_t before = gets();
  const Column states = must(table().gather(kStreamColumn, ordinals));
  for (const Ordinal ordinal : ordinals)
    ASSERT_EQ(states.bytes[ordinal], row_of(id_of(ordinal)).stream);
  EXPECT_LT(gets() - before, ordinals.size() / 10);
}

TEST_F(StreamedTable, ALoadedOneKeepsItsKeysInTheCache) {
  open(WrittenSegment(false));
  EXPECT_GT(look_up(123'456), 0);
  EXPECT_EQ(look_up(123'456), 0);
}

TEST_F(StreamedTable, ANewerRowWithTheSameHashHidesNoKey) {
  open(streamed());
  std::vector<std::string> ids;
  std::vector<Ordinal> expected;
  HashMap<uint32_t, Ordinal> by_hash;
  const IndexDefinition index = table().storage_layout().id_index();
  size_t collisions = 0;
  for (Ordinal ordinal = 0; ordinal < kRows; ++ordinal) {
    const std::string id = id_of(ordinal);
    const auto [older, is_new] = by_hash.emplace(index.hash(id), ordinal);
    if (is_new) continue;
    ids.insert(ids.end(), {id_of(older->second), id});
    expected.insert(expected.end(), {older->second, ordinal});
    if (++collisions % 2 == 0) {
      editor().replace(type().id, ordinal, row_of(id));
    } else {
      editor().erase(type().id, ordinal, row_of(id));
      expected.back() = must(editor().add(type().id, row_of(id)));
    }
  }
  ASSERT_GT(collisions, 4);
  const std::string deleted = ids.emplace_back(id_of(7));
  editor().replace(type().id, 7, row_of(deleted));
  editor().erase(type().id, 7, row_of(deleted));
  expected.push_back(kNoOrdinal);
  for (Ordinal ordinal = kRows; ordinal < kRows + 8000; ++ordinal) {
    ids.push_back("absent-" + std::to_string(ordinal));
    expected.push_back(kNoOrdinal);
  }

  // From the tail, then from a segment, then through the filters.
  ASSERT_TRUE(find(ids) == expected);
  fold();
  ASSERT_TRUE(find(ids) == expected);
  ASSERT_TRUE(find(ids) == expected);
}

}  // namespace
}  // namespace omnigraph

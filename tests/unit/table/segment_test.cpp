#include "segment/segment.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

#include "segment/posting_sorter.h"
#include "segment/segment_writer.h"
#include "segment/word_codec.h"
#include "storage/memory_store.h"
#include "support/results.h"
#include "support/rows.h"
#include "table/adjacency.h"
#include "table/fold.h"
#include "table/segment_stack.h"
#include "table/snapshot_editor.h"

namespace omnigraph {
namespace {

using testing::must;
using testing::must_fail;

// `count` items, and an edge from the first to each of them, in one segment per table.
struct StarGraph {
  explicit StarGraph(Ordinal count) {
    SnapshotEditor editor(Snapshot(new_store()), {1, {}});
    editor.set_schema(schema);
    RowBatch items(item());
    RowBatch links(link());
    for (Ordinal i = 0; i < count; ++i) {
      testing::append_row(items, i, RowState::kAdded, item_row(i));
      testing::append_row(links, i, RowState::kAdded,
                          {.id = std::to_string(i), .source = 0, .target = i});
    }
    for (const auto& [type, batch] : {std::pair(&item(), &items), std::pair(&link(), &links)}) {
      SegmentWriter writer(editor.snapshot().store(), *type);
      must(writer.append(*batch));
      must(editor.add_segment(type->id, must(writer.finish())));
    }
    checkpoint = encode_snapshot(editor.snapshot());
  }

  static Row item_row(Ordinal i) {
    const std::string name = "item" + std::to_string(i);
    return {.id = name, .values = {Value(name), Value(int64_t{i} * 7919 % 100003)}};
  }
  const EntityType& item() const { return *schema->types[0]; }
  const EntityType& link() const { return *schema->types[1]; }
  std::shared_ptr<SegmentStore> new_store() {
    return std::make_shared<SegmentStore>(objects, environment);
  }
  Snapshot open() { return must(decode_snapshot(new_store(), checkpoint, 1, "checkpoint")); }

  std::shared_ptr<Environment> environment = seeded_environment(1);
  std::shared_ptr<MemoryStore> objects = std::make_shared<MemoryStore>(environment);
  SchemaPtr schema = must(parse_schema(
      "node Item { name: String @key n: I64 } edge Link: Item -> Item", "star.pg", *environment));
  std::string checkpoint;
};

TEST(WordCodec, RoundTripsEveryWidthAndShape) {
  std::mt19937_64 random(1);
  for (int width = 0; width <= 64; ++width) {
    for (const size_t count : {0, 1, 2, 7, 64, 300}) {
      std::vector<int64_t> words(count);
      const uint64_t base = random();
      for (int64_t& word : words) {
        word = static_cast<int64_t>(base + (width == 0 ? 0 : random() >> (64 - width)));
      }
      if (width % 3 == 1) std::ranges::sort(words);
      for (size_t i = 3; i < count && width % 5 == 2; ++i) words[i] = words[i % 3];
      std::string bytes;
      ByteWriter out(bytes);
      encode_words(words, out);
      std::vector<int64_t> decoded(count);
      ByteReader in(bytes);
      decode_words(in, decoded);
      ASSERT_TRUE(in.ok() && in.at_end());
      ASSERT_EQ(decoded, words) << width;
    }
  }
}

TEST(SharedMap, CopiesKeepWhatTheyHad) {
  std::mt19937_64 random(2);
  SharedMap<int> map;
  std::map<uint64_t, int> model;
  std::vector<std::pair<SharedMap<int>, std::map<uint64_t, int>>> saved;
  for (int i = 0; i < 5000; ++i) {
    const uint64_t key = random() % 3000;
    model[key] = map.edit(key) = i;
    if (i % 500 == 0) saved.emplace_back(map, model);
  }
  for (const auto& [copy, expected] : saved) {
    std::map<uint64_t, int> seen;
    copy.visit(100, 2000, [&](uint64_t key, int value) { return seen.emplace(key, value).second; });
    EXPECT_EQ(seen, std::map(expected.lower_bound(100), expected.upper_bound(2000)));
    EXPECT_EQ(copy.size(), expected.size());
    for (uint64_t key = 0; key < 3000; ++key) {
      ASSERT_EQ(copy.find(key) != nullptr, expected.contains(key));
    }
  }
}

TEST(PostingSorter, SortsStablyAcrossSpills) {
  std::mt19937 random(3);
  PostingSorter sorter;
  std::vector<std::array<uint32_t, 3>> expected;
  for (uint32_t i = 0; i < 90000; ++i) {
    const Posting posting{static_cast<uint32_t>(random() % 5000),
                          static_cast<uint32_t>(random() % 9), i};
    sorter.add(posting);
    expected.push_back({posting.key, posting.value, i});
    if (i == 40000 || i == 40010) must(sorter.spill());
  }
  std::ranges::sort(expected);
  std::vector<std::array<uint32_t, 3>> sorted;
  must(sorter.drain([&](std::span<const Posting> postings) -> Status {
    for (const Posting& p : postings) sorted.push_back({p.key, p.value, p.edge});
    return {};
  }));
  EXPECT_TRUE(sorted == expected);
}

TEST(Segment, AColdRowReadIsThreeRoundTripsAndAHubSpansPages) {
  StarGraph graph(70000);
  const Snapshot snapshot = graph.open();
  const StoreStats& stats = graph.objects->stats();
  const uint64_t trips_before = stats.round_trips;
  const Table& items = snapshot.table(graph.item().id);
  EXPECT_TRUE(must(items.row(*must(items.find("item54321")))) == StarGraph::item_row(54321));
  EXPECT_EQ(stats.round_trips - trips_before, 3U);
  EXPECT_LT(stats.bytes_read, 64 * 1024U);

  AdjacencyReader reader(snapshot.table(graph.link().id), Direction::kForward, true);
  const Neighbors neighbors = must(reader.of(0));
  ASSERT_EQ(neighbors.nodes.size(), 70000U);
  EXPECT_EQ(neighbors.edges[69999], 69999U);
  EXPECT_TRUE(must(reader.of(1)).nodes.empty());
}

TEST(Segment, LookingUpManyKeysOneByOneSoonNeedsNoRequest) {
  StarGraph graph(70000);
  const Snapshot snapshot = graph.open();
  const uint64_t trips_before = graph.objects->stats().round_trips;
  for (int i = 0; i < 200; ++i) {
    ASSERT_FALSE(must(snapshot.table(graph.item().id).find("absent" + std::to_string(i))));
  }
  EXPECT_LE(graph.objects->stats().round_trips - trips_before, 10U);
}

TEST(Segment, AnyFlippedByteCutOrLossIsCorruptAndNamesIt) {
  StarGraph graph(40);
  const std::string key = graph.open().table(graph.item().id).segments()[0].ref().key();
  const std::string good = must(graph.objects->get(key));
  const auto expect_refusal = [&] {
    const Snapshot snapshot = graph.open();
    const Table& items = snapshot.table(graph.item().id);
    const Error error = must_fail(items.segments()[0].verify());
    EXPECT_EQ(error.reason(), Reason::kCorrupt);
    EXPECT_NE(error.message().find(key), std::string::npos);
    const Result<Row> row = items.row(7);
    EXPECT_TRUE(row ? *row == StarGraph::item_row(7) : row.error().reason() == Reason::kCorrupt);
  };
  for (size_t i = 0; i < good.size(); ++i) {
    std::string bad = good;
    bad[i] ^= 0x10;
    must(graph.objects->put(key, bad));
    expect_refusal();
  }
  must(graph.objects->put(key, good.substr(0, good.size() - 1)));
  expect_refusal();
  must(graph.objects->remove({&key, 1}));
  expect_refusal();
}

TEST(Changes, ThoseThatContradictTheSnapshotAreRefused) {
  StarGraph graph(3);
  const Snapshot snapshot = graph.open();
  const auto refusal = [&](Snapshot target, const SnapshotEditor& editor) {
    return must_fail(apply_changes(target, editor.changes(), {2, {}}, "entry 2")).message();
  };

  SnapshotEditor twice(snapshot, {2, {}});
  twice.adopt(snapshot.table(graph.item().id), true);
  twice.adopt(snapshot.table(graph.item().id), true);
  EXPECT_NE(refusal(snapshot, twice).find("two states of node:Item"), std::string::npos);

  SnapshotEditor write(snapshot, {2, {}});
  must(write.add(graph.item().id, StarGraph::item_row(9)));
  EXPECT_NE(refusal(Snapshot(graph.new_store()), write).find("dropped"), std::string::npos);
  EXPECT_NE(refusal(write.snapshot(), write).find("does not fit"), std::string::npos);

  const Error early = must_fail(decode_snapshot(graph.new_store(), graph.checkpoint, 0, "c"));
  EXPECT_NE(early.message().find("above the manifest's"), std::string::npos);
}

}  // namespace
}  // namespace omnigraph

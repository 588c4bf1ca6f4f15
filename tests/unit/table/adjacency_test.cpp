#include "table/adjacency.h"

#include <gtest/gtest.h>

#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "disk_in_memory.h"
#include "segment/page_cache.h"
#include "segment/page_codec.h"
#include "segment/segment_writer.h"
#include "support/results.h"
#include "support/rows.h"
#include "table/snapshot_editor.h"

namespace omnigraph {
namespace {

using testing::must;

// Lists too long for a flat copy in the cache that they are given. One hub spans two pages.
class LongLists : public ::testing::Test {
 protected:
  static constexpr Ordinal kNodes = 3000;
  static constexpr Ordinal kHub = 5;

  // Each node's targets are 0, 1, 2 and so on. The hub's skip back by one at `repeat_at`.
  void build(uint32_t repeat_at) {
    editor_.set_schema(schema_);
    std::mt19937 random(1);
    RowBatch batch(link());
    for (Ordinal node = kHub; node < kNodes - 5; ++node) {
      degrees_[node] = node == kHub ? kMaxPageItems + 100 : random() % 4;
      for (uint32_t i = 0; i < degrees_[node]; ++i) {
        const auto edge = static_cast<Ordinal>(batch.ordinals.size());
        testing::append_row(batch, edge, RowState::kAdded,
                            link_row(edge, node, i == repeat_at ? i - 1 : i));
      }
    }
    SegmentWriter writer(editor_.snapshot().store(), link());
    must(writer.append(batch));
    must(editor_.add_segment(link().id, must(writer.finish())));
  }
  void add_link(Ordinal source) { must(editor_.add(link().id, link_row(1'000'000, source, 9))); }

  FlatAdjacency read_degrees() {
    std::vector<Ordinal> nodes(kNodes);
    std::iota(nodes.begin(), nodes.end(), 0);
    reader_ = std::make_unique<AdjacencyReader>(editor_.snapshot().table(link().id),
                                                Direction::kForward, false);
    must(reader_->prefetch(nodes));
    EXPECT_EQ(reader_->flat().node_count, 0);
    return must(reader_->degrees(nodes.size()));
  }
  uint32_t degree(Ordinal node) const { return degrees_[node]; }

 private:
  const EntityType& link() const { return *schema_->types[1]; }
  static Row link_row(Ordinal edge, Ordinal source, Ordinal target) {
    return {.id = std::to_string(edge), .source = source, .target = target};
  }

  std::shared_ptr<Environment> environment_ = seeded_environment(1);
  SchemaPtr schema_ = must(parse_schema("node Item { name: String @key }\nedge Link: Item -> Item",
                                        "g.pg", *environment_));
  SnapshotEditor editor_{
      Snapshot(std::make_shared<SegmentStore>(std::make_shared<testing::DiskInMemory>(environment_),
                                              environment_, std::make_shared<PageCache>(1 << 20))),
      {1, {}}};
  std::vector<uint32_t> degrees_ = std::vector<uint32_t>(kNodes);
  std::unique_ptr<AdjacencyReader> reader_;
};

TEST_F(LongLists, StillGiveDegreesFromAnArray) {
  build(kNoOrdinal);
  add_link(700);
  const FlatAdjacency degrees = read_degrees();
  EXPECT_FALSE(degrees.has_parallel_edges);
  EXPECT_FALSE(degrees.covers(700));
  for (Ordinal node = 0; node < kNodes; ++node) {
    if (node == 700) continue;
    ASSERT_EQ(degrees.covers(node) ? degrees.degree(node) : 0, degree(node));
  }
}

TEST_F(LongLists, NoticeParallelEdgesInAPage) {
  build(100);
  const FlatAdjacency degrees = read_degrees();
  EXPECT_TRUE(degrees.covers(kHub) && degrees.has_parallel_edges);
}

TEST_F(LongLists, NoticeParallelEdgesAcrossTwoPages) {
  build(kMaxPageItems);
  const FlatAdjacency degrees = read_degrees();
  EXPECT_TRUE(degrees.covers(kHub) && degrees.has_parallel_edges);
}

}  // namespace
}  // namespace omnigraph

#include <cstdlib>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include <gtest/gtest.h>

#include "base/io.h"
#include "branch/graph.h"
#include "history/feed/feed.h"
#include "history/merge/merge.h"
#include "storage/memory_store.h"
#include "support/results.h"
#include "transfer/load.h"
#include "write/draft_writer.h"

// What branching costs a process that has just started, in storage requests and bytes.
namespace omnigraph::testing::branch_cost {
namespace {

struct Cost {
  uint64_t requests = 0;
  uint64_t bytes_read = 0;
  uint64_t bytes_written = 0;
};

struct Size {
  int rows = 1000;
  int other_branches = 0;
  int other_types = 0;
};

class CountedGraph {
 public:
  explicit CountedGraph(Size size) {
    std::string schema = "node Item { key: String @key value: I64 }\n";
    for (int type = 0; type < size.other_types; ++type) {
      schema += fmt::format("node Other{} {{ key: String @key }}\n", type);
    }
    graph_ = must(Graph::create(store_, must(parse_schema(schema, "cost.pg", *environment_)),
                                {environment_}));
    load_items("main", 0, size.rows);
    for (int type = 0; type < size.other_types; ++type) {
      load_text("main", fmt::format(R"({{"type":"Other{}","data":{{"key":"x"}}}})", type));
    }
    must(graph_->optimize("main"));
    for (int branch = 0; branch < size.other_branches; ++branch) {
      const std::string name = fmt::format("other-{}", branch);
      create(*graph_, name);
      set_items(name, branch % size.rows, 1);
    }
    must(graph_->finish_maintenance());
  }

  Graph& warm() { return *graph_; }

  static void create(Graph& graph, const std::string& name) {
    must(graph.create_branch(name, *must(graph.head("main")), {}));
  }

  void load_items(const std::string& branch, int first, int count) {
    std::string lines;
    for (int item = first; item < first + count; ++item) {
      lines += fmt::format(R"({{"type":"Item","data":{{"key":"k{:07}","value":{}}}}})"
                           "\n",
                           item, item);
    }
    load_text(branch, lines);
  }

  void set_items(const std::string& branch, int first, int count) {
    must(graph_->write({.branch = branch}, [&](Draft& draft) -> Result<Json> {
      DraftWriter writer(draft);
      for (int item = first; item < first + count; ++item) {
        const Value key(fmt::format("k{:07}", item));
        OG_TRY(writer.put(*draft.base.snapshot.schema().find_node("Item"),
                          {.values = {key, Value(-static_cast<int64_t>(draft.label.version))}}));
      }
      return Json();
    }));
  }

  // Beyond opening the graph and reading main's head, which any command does.
  Cost cost_of(const std::function<void(Graph&)>& work) {
    const std::shared_ptr<MemoryStore> handle = store_->another_handle();
    const auto graph = must(Graph::open(handle, {environment_, FoldPolicy::kNever}));
    must(graph->head("main"));
    const Cost before = read_stats(handle->stats());
    work(*graph);
    const Cost after = read_stats(handle->stats());
    return {after.requests - before.requests, after.bytes_read - before.bytes_read,
            after.bytes_written - before.bytes_written};
  }

 private:
  static Cost read_stats(const StoreStats& stats) {
    return {stats.gets + stats.puts + stats.lists + stats.deletes, stats.bytes_read,
            stats.bytes_written};
  }

  void load_text(const std::string& branch, const std::string& lines) {
    StringSource source(lines);
    must(load(*graph_, source, {.mode = LoadMode::kMerge}, {.branch = branch}));
  }

  std::shared_ptr<Environment> environment_ = seeded_environment(1);
  std::shared_ptr<MemoryStore> store_ = std::make_shared<MemoryStore>(environment_);
  std::shared_ptr<Graph> graph_;
};

void merge_expecting(Graph& graph, const std::string& source, const char* outcome) {
  EXPECT_EQ(must(merge_branch(graph, source, {}, {}, {})).result.to_json()["outcome"],
            Json(outcome));
}

std::map<std::string, Cost> branching_costs(Size size) {
  CountedGraph counted(size);
  std::map<std::string, Cost> costs;
  costs["create"] = counted.cost_of([](Graph& graph) { CountedGraph::create(graph, "first"); });

  counted.load_items("first", size.rows, 10);
  costs["fast-forward"] =
      counted.cost_of([](Graph& graph) { merge_expecting(graph, "first", "fast_forward"); });

  // Only a look at a row can tell whether the table's version has to move.
  CountedGraph::create(counted.warm(), "updates");
  counted.set_items("updates", 0, 10);
  costs["fast-forward of updates"] =
      counted.cost_of([](Graph& graph) { merge_expecting(graph, "updates", "fast_forward"); });

  CountedGraph::create(counted.warm(), "second");
  counted.set_items("second", 20, 10);
  counted.set_items("main", 40, 10);
  costs["diff"] = counted.cost_of([](Graph& graph) {
    const auto diff =
        must(Diff::since_merge_base(graph, *must(graph.head("second")), *must(graph.head("main"))));
    EXPECT_EQ(must(diff->page({}, {})).changes.size(), 10U);
  });
  const Cursor cursor = must(start_feed(counted.warm(), "main", "now"));
  costs["three-way"] =
      counted.cost_of([](Graph& graph) { merge_expecting(graph, "second", "merged"); });
  costs["feed"] = counted.cost_of([&](Graph& graph) {
    const FeedPage page = must(poll_feed(graph, "main", cursor, {}));
    EXPECT_EQ(page.blocks.at(0).changes.size(), 10U);
  });
  return costs;
}

void expect_no_growth(const Cost& small, const Cost& large, const Cost& slack) {
  EXPECT_LE(large.requests, small.requests + slack.requests);
  EXPECT_LE(large.bytes_read, small.bytes_read + slack.bytes_read);
  EXPECT_LE(large.bytes_written, small.bytes_written + slack.bytes_written);
}

void expect_no_growth(Size size, const Cost& slack, const std::map<std::string, Cost>& wider = {}) {
  const auto small = branching_costs({});
  for (const auto& [name, cost] : branching_costs(size)) {
    SCOPED_TRACE(name);
    const Cost& least = small.at(name);
    fmt::print("{:24} {:2} -> {:2} requests, {:6} -> {:6} bytes read, {:4} -> {:4} written\n", name,
               least.requests, cost.requests, least.bytes_read, cost.bytes_read,
               least.bytes_written, cost.bytes_written);
    expect_no_growth(least, cost, wider.contains(name) ? wider.at(name) : slack);
  }
}

int many_rows() {
  const char* scale = std::getenv("OMNIGRAPH_TEST_SCALE");
  return scale != nullptr && std::string_view(scale) == "full" ? 1'000'000 : 100'000;
}

TEST(BranchCost, DoesNotGrowWithTheTable) {
  // A small table is fetched whole. Of a large one, each row that is compared takes a few pages.
  const auto pages_of = [](uint64_t rows) {
    return Cost{2 + 3 * rows, (1 + rows) * 32 * kKiB, 64};
  };
  expect_no_growth({.rows = many_rows()}, {.bytes_read = 64, .bytes_written = 64},
                   {{"fast-forward of updates", pages_of(1)},
                    {"diff", pages_of(10)},
                    {"three-way", pages_of(10)},
                    {"feed", pages_of(10)}});
}

TEST(BranchCost, DoesNotGrowWithOtherBranches) {
  // Beyond a few branches the catalog is folded, and a name is looked up in its sorted runs.
  for (const int branches : {100, 1000})
    expect_no_growth({.other_branches = branches}, {5, 2 * kKiB, 64});
}

TEST(BranchCost, DoesNotGrowWithOtherTypes) { expect_no_growth({.other_types = 100}, {1, 64, 64}); }

TEST(BranchCost, FastForwardOfALoadCopiesNothing) {
  CountedGraph counted({});
  CountedGraph::create(counted.warm(), "import");
  counted.load_items("import", 1000, many_rows());
  const Cost cost =
      counted.cost_of([](Graph& graph) { merge_expecting(graph, "import", "fast_forward"); });
  EXPECT_LT(cost.bytes_read, 8 * kKiB);
  EXPECT_LT(cost.bytes_written, 2 * kKiB);
}

TEST(BranchCost, FeedPageCostsTheSameAtAnyDepth) {
  CountedGraph counted({});
  std::vector<Cursor> cursors;
  for (int commit = 0; commit < 3000; ++commit) {
    if (commit % 100 == 0) cursors.push_back(must(start_feed(counted.warm(), "main", "now")));
    counted.set_items("main", commit % 1000, 1);
    must(counted.warm().finish_maintenance());
  }
  // The cost goes up and down with the distance from a checkpoint, so compare the worst.
  uint64_t worst[3] = {};
  for (size_t index = 0; index < cursors.size(); ++index) {
    const Cost cost = counted.cost_of([&](Graph& graph) {
      EXPECT_EQ(must(poll_feed(graph, "main", cursors[index], {.max_changes = 10})).blocks.size(),
                10U);
    });
    uint64_t& third = worst[index * 3 / cursors.size()];
    third = std::max(third, cost.requests);
  }
  fmt::print("worst requests by third of the history: {} {} {}\n", worst[0], worst[1], worst[2]);
  EXPECT_LE(std::ranges::max(worst), std::ranges::min(worst) * 3 / 2);
  EXPECT_LT(std::ranges::max(worst), 150U);
}

TEST(BranchCost, MergeBaseIsFoundWithoutWalkingTheHistory) {
  const auto cost_after = [](int merges) {
    CountedGraph counted({});
    CountedGraph::create(counted.warm(), "old");
    counted.set_items("old", 0, 10);
    for (int merge = 0; merge < merges; ++merge) {
      const std::string name = fmt::format("short-{}", merge);
      CountedGraph::create(counted.warm(), name);
      counted.set_items(name, 100 + merge % 900, 1);
      merge_expecting(counted.warm(), name, "fast_forward");
      must(counted.warm().delete_branch(name));
      must(counted.warm().finish_maintenance());
    }
    return counted.cost_of([](Graph& graph) { merge_expecting(graph, "old", "merged"); });
  };
  const Cost few = cost_after(10);
  const Cost many = cost_after(1000);
  fmt::print("{} -> {} requests, {} -> {} written\n", few.requests, many.requests,
             few.bytes_written, many.bytes_written);
  expect_no_growth(few, many, {.requests = 20, .bytes_read = 256 * kKiB, .bytes_written = 64});
}

}  // namespace
}  // namespace omnigraph::testing::branch_cost

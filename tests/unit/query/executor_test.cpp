// What small text cases cannot reach: tables of many blocks, work shared between cores, the shapes
// of plans, and the limits on a run.

#include <algorithm>
#include <map>
#include <memory>
#include <numeric>
#include <set>
#include <string>
#include <vector>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "base/environment.h"
#include "lang/gq.h"
#include "query/prepared_query.h"
#include "storage/memory_store.h"
#include "support/results.h"
#include "support/rows.h"
#include "table/fold.h"
#include "table/snapshot_editor.h"

namespace omnigraph {
namespace {

using testing::must;
using testing::must_fail;

using NumberRows = std::vector<std::vector<int64_t>>;

// A skewed graph in two segments under a tail, and the same graph in plain containers.
class Crowd {
 public:
  static constexpr int64_t kPeople = 12'000;

  static const Crowd& get(bool has_parallel_edges = false) {
    static const Crowd plain(false);
    if (!has_parallel_edges) return plain;
    static const Crowd repeating(true);
    return repeating;
  }

  static int64_t age(int64_t id) { return id * 7919 % 61; }

  PreparedQuery prepare(std::string_view body) const {
    return PreparedQuery(must(compile_query(fmt::format("query q() {{ {} }}", body), schema_)));
  }
  Result<QueryResult> run(std::string_view body, const Invocation& invocation = {}) const {
    return prepare(body).read(snapshot_, invocation);
  }

  NumberRows numbers(std::string_view body) const {
    const QueryResult result = must(run(body));
    NumberRows rows(result.row_count);
    for (size_t row = 0; row < rows.size(); ++row) {
      for (const ResultColumn& column : result.columns)
        rows[row].push_back(column.cells->words[row]);
    }
    return rows;
  }

  // The physical operators, from the first to run to the last.
  std::string operators(std::string_view body) const {
    const QueryResult plan = must(prepare(body).explain(snapshot_, {}));
    std::vector<std::string> names;
    for (size_t row = plan.row_count; row-- > 0;) {
      if (testing::cell_of(plan, row, 0).as_string() == "physical")
        names.push_back(testing::cell_of(plan, row, 2).as_string());
    }
    return fmt::to_string(fmt::join(names, " "));
  }

  std::set<int64_t> step(const std::set<int64_t>& from) const {
    std::set<int64_t> reached;
    for (const int64_t id : from) reached.insert(known[id].begin(), known[id].end());
    return reached;
  }

  std::vector<std::set<int64_t>> known{kPeople};
  std::vector<std::set<int64_t>> fans{kPeople};
  int64_t edge_count() const { return std::ssize(edges_); }

  std::shared_ptr<Environment> environment = seeded_environment(5);

 private:
  explicit Crowd(bool has_parallel_edges) : has_parallel_edges_(has_parallel_edges) {
    schema_ =
        must(parse_schema(R"(node Person { id: I64 @key  age: I64  city: String  rank: I64 @index }
                                   edge Knows: Person -> Person)",
                          "schema", *environment));
    SnapshotEditor first(snapshot_, {1, environment->new_ulid()});
    first.set_schema(schema_);
    for (int64_t id = 0; id < kPeople; ++id) {
      const std::vector values{Value(id), Value(age(id)), Value(fmt::format("c{}", id % 7)),
                               Value(id / 3)};
      must(first.add(schema_->types[0]->id, {.id = std::to_string(id), .values = values}));
    }
    add_edges(first, 40'000);
    snapshot_ = first.snapshot();
    for (const Version version : {2, 3}) {
      SnapshotEditor editor(must(fold_tails(snapshot_)), {version, environment->new_ulid()});
      add_edges(editor, 500);
      erase_edges(editor, 300);
      snapshot_ = editor.snapshot();
    }
    for (const auto& [ordinal, edge] : edges_) {
      known[edge.source].insert(edge.target);
      fans[edge.target].insert(edge.source);
    }
  }

  void add_edges(SnapshotEditor& editor, int count) {
    const auto any = [&] { return environment->random() % kPeople; };
    for (int i = 0; i < count; ++i) {
      const auto source = static_cast<Ordinal>(i % 10 == 0 ? 0 : any());
      const auto target = static_cast<Ordinal>(any() * any() / kPeople);
      const Row edge{environment->new_ulid().text(), source, target};
      const bool is_parallel = !pairs_.emplace(source, target).second;
      if (is_parallel && !has_parallel_edges_) continue;
      edges_.emplace(must(editor.add(schema_->types[1]->id, edge)), edge);
    }
  }

  void erase_edges(SnapshotEditor& editor, int count) {
    for (int i = 0; i < count; ++i) {
      const auto edge = edges_.lower_bound(environment->random() % edges_.rbegin()->first);
      editor.erase(schema_->types[1]->id, edge->first, edge->second);
      edges_.erase(edge);
    }
  }

  bool has_parallel_edges_;
  std::map<Ordinal, Row> edges_;
  std::set<std::pair<Ordinal, Ordinal>> pairs_;
  SchemaPtr schema_;
  Snapshot snapshot_{
      std::make_shared<SegmentStore>(std::make_shared<MemoryStore>(environment), environment)};
};

class LargeReads : public ::testing::TestWithParam<bool> {};
INSTANTIATE_TEST_SUITE_P(ParallelEdges, LargeReads, ::testing::Bool());

TEST_P(LargeReads, FrontiersAndSearchesAgreeWithSets) {
  const Crowd& crowd = Crowd::get(GetParam());
  for (const int64_t start : {0, 17}) {
    const std::string from = fmt::format("match {{ $a: Person {{ id: {} }} ", start);
    const std::set<int64_t> one = crowd.step({start});
    const std::set<int64_t> two = crowd.step(one);
    const std::set<int64_t> three = crowd.step(two);
    EXPECT_EQ(
        crowd.numbers(from + "$a knows $b $b knows $c $c knows $d } return { count(distinct $d) }"),
        (NumberRows{{std::ssize(three)}}));

    int64_t walks = 0;
    for (const int64_t id : one) walks += std::ssize(crowd.known[id]);
    EXPECT_EQ(crowd.numbers(from + "$a knows $b $b knows $c } return { count($c) }"),
              (NumberRows{{walks}}));

    NumberRows farthest;
    for (const int64_t id : three) {
      if (id != start && !one.contains(id) && !two.contains(id)) farthest.push_back({id});
    }
    EXPECT_EQ(crowd.numbers(from + "$a knows{3,3} $d } return { $d.id } order { $d.id }"),
              farthest);
  }
}

TEST_P(LargeReads, TopRowsBreakTiesByIdAsText) {
  const Crowd& crowd = Crowd::get(GetParam());
  NumberRows by_age;
  NumberRows by_fans;
  for (int64_t id = 0; id < Crowd::kPeople; ++id) {
    by_age.push_back({id, Crowd::age(id)});
    if (!crowd.fans[id].empty()) by_fans.push_back({id, std::ssize(crowd.fans[id])});
  }
  std::ranges::sort(by_age, {},
                    [](const auto& row) { return std::pair(-row[1], std::to_string(row[0])); });
  std::ranges::sort(by_fans, {}, [](const auto& row) { return std::pair(-row[1], row[0]); });
  for (const int limit : {1, 300, 5000}) {
    EXPECT_EQ(crowd.numbers(fmt::format("match {{ $p: Person }} return {{ $p.id, $p.age }} "
                                        "order {{ $p.age desc }} limit {}",
                                        limit)),
              NumberRows(by_age.begin(), by_age.begin() + limit));
    EXPECT_EQ(
        crowd.numbers(fmt::format("match {{ $a knows $b }} return {{ $b.id, count($a) as n }} "
                                  "order {{ n desc }} limit {}",
                                  limit)),
        NumberRows(by_fans.begin(), by_fans.begin() + limit));
  }
}

TEST_P(LargeReads, GroupsJoinsAndBlocksAgreeWithLoops) {
  const Crowd& crowd = Crowd::get(GetParam());
  std::map<std::pair<int64_t, int64_t>, std::multiset<int64_t>> groups;
  int64_t lonely = 0;
  int64_t mutual = 0;
  for (int64_t id = 0; id < Crowd::kPeople; ++id) {
    bool knows_elder = false;
    for (const int64_t other : crowd.known[id]) {
      groups[{Crowd::age(id), other % 7}].insert(other);
      knows_elder = knows_elder || Crowd::age(other) == 60;
      mutual += crowd.known[other].contains(id) ? 1 : 0;
    }
    lonely += knows_elder ? 0 : 1;
  }
  NumberRows expected;
  for (const auto& [key, ids] : groups) {
    expected.push_back({key.first, key.second, std::ssize(ids),
                        std::ssize(std::set(ids.begin(), ids.end())), *ids.rbegin()});
  }
  EXPECT_EQ(crowd.numbers(R"(match { $a knows $b }
      return { $a.age, cast(right($b.city, 1), I64) as city, count($b) as n,
               count(distinct $b) as people, max($b.id) as last } order { $a.age, city })"),
            expected);
  EXPECT_EQ(
      crowd.numbers("match { $a: Person not { $a knows $b $b.age = 60 } } return { count($a) }"),
      (NumberRows{{lonely}}));
  EXPECT_EQ(crowd.numbers("match { $a $e:knows $b } return { count($e) }"),
            (NumberRows{{crowd.edge_count()}}));
  EXPECT_EQ(
      crowd.numbers("match { $a $e:knows $b $e.@dst = $b.@id } return { count(distinct $e) }"),
      (NumberRows{{crowd.edge_count()}}));
  EXPECT_EQ(crowd.numbers("match { $a knows $b $b knows $a } return { count($a) }"),
            (NumberRows{{mutual}}));
  EXPECT_EQ(crowd.numbers("match { $a: Person $b: Person $a.age = $b.rank } return { count($a) }"),
            (NumberRows{{Crowd::kPeople * 3}}));
  EXPECT_EQ(crowd.numbers("match { $a: Person $a.id >= 2047 $a.id < 4097 } return { count($a) }"),
            (NumberRows{{2050}}));
}

// The walks of so many hops, by the node that they start from.
std::vector<int64_t> walks_from(const Crowd& crowd, int hops) {
  std::vector<int64_t> walks(Crowd::kPeople, 1);
  for (int hop = 0; hop < hops; ++hop) {
    std::vector<int64_t> longer(Crowd::kPeople);
    for (int64_t id = 0; id < Crowd::kPeople; ++id) {
      for (const int64_t next : crowd.known[id]) longer[id] += walks[next];
    }
    walks = std::move(longer);
  }
  return walks;
}

std::string chain_of(int hops) {
  std::string chain;
  for (int hop = 0; hop < hops; ++hop) chain += fmt::format("$p{} knows $p{}, ", hop, hop + 1);
  return chain;
}

TEST(PatternCounts, OfALongChainCostWhatItsEdgesDo) {
  const Crowd& crowd = Crowd::get(true);
  const std::vector<int64_t> walks = walks_from(crowd, 12);
  const int64_t total = std::accumulate(walks.begin(), walks.end(), int64_t{0});
  ASSERT_GT(total, int64_t{1} << 36);
  EXPECT_EQ(crowd.numbers("match { " + chain_of(12) + "} return { count(*) }"),
            (NumberRows{{total}}));
  EXPECT_EQ(crowd.numbers("match { " + chain_of(12) + "$p0.id = 0 } return { count(*) }"),
            (NumberRows{{walks[0]}}));
}

TEST(PatternCounts, OfAChainTooLongToSearchAreStillNotListed) {
  for (const std::string outputs : {"count(*)", "$p20.age, count(*)"}) {
    const std::string operators =
        Crowd::get(true).operators("match { " + chain_of(40) + "} return { " + outputs + " }");
    size_t counted = 0;
    for (size_t at = 0; (at = operators.find("CountMatches", at)) != std::string::npos; ++at) {
      ++counted;
    }
    EXPECT_GT(counted, 30U) << operators;
  }
}

TEST(PatternCounts, OfCyclesAreTheSameWithNoMemoryToSpare) {
  const Crowd& crowd = Crowd::get(true);
  int64_t closed = 0;
  int64_t open = 0;
  int64_t older = 0;
  for (int64_t a = 0; a < 1500; ++a) {
    for (const int64_t b : crowd.known[a]) {
      for (const int64_t c : crowd.known[b]) {
        const bool is_closed = crowd.known[a].contains(c) || crowd.known[c].contains(a);
        closed += is_closed ? 1 : 0;
        open += !is_closed && a != c ? 1 : 0;
        older += Crowd::age(a) < Crowd::age(c) ? 1 : 0;
      }
    }
  }
  const std::vector<std::pair<std::string, int64_t>> cases{
      {"$a <knows> $c", closed},
      {"not { $a <knows> $c }, $a != $c", open},
      {"$a.age < $c.age", older}};
  for (const auto& [condition, expected] : cases) {
    const std::string body =
        "match { $a knows $b, $b knows $c, $a.id < 1500, " + condition + " } return { count(*) }";
    EXPECT_EQ(crowd.numbers(body), (NumberRows{{expected}})) << condition;
    EXPECT_EQ(
        testing::cell_of(must(crowd.run(body, {.memory_limit_bytes = 2 * kKiB})), 0, 0).as_int(),
        expected);
  }
}

TEST(PatternCounts, ThatOverflowFailUnlessTheAnswerIsFreeOfThem) {
  const Crowd& crowd = Crowd::get();
  // The hub knows thousands, so seven such edges are past 2^64.
  std::string star = "match { $a: Person, $a.id < 200, ";
  for (int i = 0; i < 7; ++i) star += "$a knows $_, ";
  for (const std::string aggregate : {"count(*)", "sum($a.age)", "avg($a.age)"}) {
    const Error error = must_fail(crowd.run(star + "} return { " + aggregate + " as n }"));
    EXPECT_NE(error.message().find("overflows"), std::string::npos) << aggregate;
  }
  EXPECT_EQ(crowd.numbers(star + "} return { min($a.id) }"), (NumberRows{{0}}));
  EXPECT_EQ(crowd.numbers(star + "$a.id * 2 < 0 } return { count(*) }"), (NumberRows{{0}}));
}

TEST(PatternCounts, StopAtTheDeadline) {
  const std::shared_ptr<Environment> clock = system_environment();
  const Interrupt soon{clock.get(), clock->steady_time(), Microseconds(200'000)};
  std::string cycle = "match { ";
  for (int i = 0; i < 9; ++i) cycle += fmt::format("$p{} <knows> $p{}, ", i, (i + 1) % 9);
  const Error error =
      must_fail(Crowd::get().run(cycle + "} return { count(*) }", {.interrupt = soon}));
  EXPECT_EQ(*error.details()["resource_limit"]["resource"].as_string(), "timeout_ms");
}

TEST(Plans, UseKeysIndexesAndCounts) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"match { $a: Person { id: 5 } } return { $a.age }", "Lookup Project"},
      {"match { $a: Person $a.rank in [1, 2] } return { $a.age }", "Lookup Project"},
      {"match { $a: Person $a knows $b $b.id = 5 } return { $a.age }", "Lookup Expand Project"},
      {"match { $a: Person { id: 5 } $a knows $b $b knows $c } return { count(distinct $c) }",
       "Lookup ExpandFrontier ExpandFrontier HashAggregate Project"},
      {"match { $a knows $b } return { $b, count($a) as n } order { n desc } limit 3",
       "Scan CountEdges StreamAggregate TopK Project"},
      {"match { $a: Person $b: Person $a.age = $b.age } return { count($a) }",
       "Scan Scan HashJoin HashAggregate Project"},
      {"match { $a: Person, $b: Person } where lower($a.city) = upper($b.city) return { count($a) "
       "}",
       "Scan Scan HashJoin HashAggregate Project"},
      {"match { $a: Person $a.id = 1 or $a.id = 2 } return { $a.age }", "Lookup Project"},
      {R"(match { $a $e:knows $b $e.@id = "e" } return { $a.age })", "Lookup EdgeEnds Project"},
      {"match { $a: Person not { $a knows $_ } } return { $a } limit 1",
       "Scan HasEdge Block Filter Limit Project"},
  };
  for (const auto& [body, operators] : cases)
    EXPECT_EQ(Crowd::get().operators(body), operators) << body;
}

TEST(RunLimits, StopWorkThatWouldNotEnd) {
  const Crowd& crowd = Crowd::get();
  const std::string product = "match { $a: Person $b: Person $c: Person } ";
  const auto resource = [&](const std::string& body, const Invocation& invocation) {
    return *must_fail(crowd.run(body, invocation))
                .details()["resource_limit"]["resource"]
                .as_string();
  };
  EXPECT_EQ(resource(product + "return { $a.id, $b.id, $c.id }", {.memory_limit_bytes = kMiB}),
            "query_memory_bytes");
  EXPECT_EQ(
      resource("match { $a knows{1,9} $b } return { count($b) }", {.traversal_work_limit = 1000}),
      "traversal_work_limit");

  const std::shared_ptr<Environment> clock = system_environment();
  const Interrupt soon{clock.get(), clock->steady_time(), Microseconds(20'000)};
  EXPECT_EQ(
      resource(product + "return { max($a.id + $b.id + $c.id) as most }", {.interrupt = soon}),
      "timeout_ms");

  EXPECT_EQ(must(crowd.run(product + "return { $a.id, $b.id, $c.id } limit 3")).row_count, 3U);
  EXPECT_EQ(crowd.numbers(product + "return { count($a) }"),
            (NumberRows{{Crowd::kPeople * Crowd::kPeople * Crowd::kPeople}}));
}

}  // namespace
}  // namespace omnigraph

// Infinity and NaN cannot be committed. A graph may hold one from an earlier release all the same.

#include <cmath>
#include <string>
#include <string_view>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "admin/repair/verify.h"
#include "base/io.h"
#include "support/test_graph.h"
#include "transfer/export/export.h"
#include "write/draft_writer.h"

namespace omnigraph::testing {
namespace {

constexpr std::string_view kGaugeSchema =
    "node Gauge { name: String @key  level: F64?  past: [F32]?  shape: Vector(2)? }";

std::vector<std::vector<Value>> gauges_holding(double number) {
  const Value name("g");
  return {{name, Value(number), {}, {}},
          {name, {}, Value(Value::List{Value(1.0), Value(number)}), {}},
          {name, {}, {}, Value(Value::Vector{1, static_cast<float>(number)})}};
}

Result<WriteOutcome> put_gauge(Graph& graph, const std::vector<Value>& values) {
  return graph.write({}, [&](Draft& draft) -> Result<Json> {
    DraftWriter writer(draft);
    OG_TRY(writer.put(*draft.base.snapshot.schema().types[0], {.values = values}));
    OG_TRY(writer.validate());
    return Json();
  });
}

TEST(NonFinite, IsRefusedInEveryShape) {
  TestGraph graph(kGaugeSchema);
  for (const double number : {HUGE_VAL, -HUGE_VAL, std::nan("")}) {
    for (const std::vector<Value>& values : gauges_holding(number)) {
      const Result<WriteOutcome> refused = put_gauge(*graph, values);
      ASSERT_FALSE(refused);
      EXPECT_THAT(refused.error().message(), ::testing::HasSubstr("not finite"));
    }
  }
}

TEST(NonFinite, ThatIsStoredFailsExportAndVerifyUntilItIsReplaced) {
  std::vector<std::vector<Value>> rows = gauges_holding(HUGE_VAL);
  for (const std::vector<Value>& values : gauges_holding(std::nan(""))) rows.push_back(values);
  for (const std::vector<Value>& values : rows) {
    TestGraph graph(kGaugeSchema);
    must(graph->write({}, [&](Draft& draft) -> Result<Json> {
      const TypeId type = draft.base.snapshot.schema().types[0]->id;
      OG_TRY(draft.editor.add(type, {.id = "g", .values = values}));
      return Json();
    }));
    const auto exported = [&] {
      StringSink sink;
      return export_rows(must(graph->head("main"))->snapshot, {}, sink);
    };
    const auto stopped = exported();
    ASSERT_FALSE(stopped);
    EXPECT_THAT(stopped.error().message(), ::testing::ContainsRegex("Gauge 'g'.*not finite"));
    for (int folded = 0; folded < 2; ++folded) {
      const Verification found = must(verify_graph(*graph, {}));
      ASSERT_EQ(found.problems.size(), 1U);
      EXPECT_THAT(found.problems.begin()->second.message(),
                  ::testing::ContainsRegex("row 'g'.*not finite"));
      must(graph->optimize("main"));
    }

    must(put_gauge(*graph, gauges_holding(1).front()));
    EXPECT_TRUE(must(verify_graph(*graph, {})).problems.empty());
    EXPECT_TRUE(exported());
  }
}

}  // namespace
}  // namespace omnigraph::testing

#include <cstdlib>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include <gtest/gtest.h>

#include "api/operation.h"
#include "db/stored_queries.h"
#include "deploy/policy.h"
#include "support/results.h"

namespace omnigraph {
namespace {

constexpr std::string_view kCountedQueries = R"(
  query add() { insert T { k: actor() } }
  query own() { match { $t: T } where $t.k = actor() return { $t.k } })";
constexpr std::string_view kCountedPolicy = R"(
version: 1
groups: { agents: [agent], tenants: [tenant] }
rules:
  - { id: a, allow: { actors: { group: agents }, actions: [read, change] } }
  - { id: t, allow: { actors: { group: tenants }, actions: [invoke_query], queries: [add, own] } }
)";

// Each question also checks the token and takes a lock, on the thread of many connections.
TEST(PolicyCost, ASmallRequestAsksEachQuestionOnlyAsOftenAsItMust) {
  using testing::must;
  std::string directory = std::filesystem::temp_directory_path() / "policy-cost-XXXXXX";
  ASSERT_NE(::mkdtemp(directory.data()), nullptr);
  const auto stored = std::make_shared<StoredQueries>();
  must(stored->add(kCountedQueries, "queries"));
  DatabaseOptions options;
  options.stored_queries = stored;
  const SchemaPtr schema =
      must(parse_schema("node T { k: String @key }", "schema", *seeded_environment(1)));
  auto database = must(Database::create(directory + "/graph", schema, options));
  const auto policy = must(Policy::parse(kCountedPolicy, "policy"));

  const auto questions = [&](const std::string& actor, std::string_view operation,
                             std::string_view name) {
    int count = 0;
    Context context{.environment = system_environment(), .database = database, .actor = actor};
    context.authorizer = [&](const Access& access) {
      ++count;
      return authorize(policy.get(), {actor}, access);
    };
    Json fields = Json::object({{"name", name}});
    if (operation != "invoke_query") fields.set("query", kCountedQueries);
    must(perform(context, must(Request::make(*find_operation(operation), fields))));
    return count;
  };
  EXPECT_EQ(questions("agent", "query", "own"), 1);
  EXPECT_EQ(questions("agent", "mutate", "add"), 2);
  // One more finds the rule that names the query.
  EXPECT_EQ(questions("tenant", "invoke_query", "own"), 2);
  EXPECT_EQ(questions("tenant", "invoke_query", "add"), 3);

  database.reset();
  std::filesystem::remove_all(directory);
}

}  // namespace
}  // namespace omnigraph

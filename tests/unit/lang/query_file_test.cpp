#include <gtest/gtest.h>

#include <array>
#include <random>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "base/limits.h"
#include "base/strings.h"
#include "lang/gq.h"
#include "lang/lint.h"
#include "support/results.h"
#include "text/json_parse.h"

// What queries mean, and the code of each refusal, is in tests/logic.
namespace omnigraph {
namespace {

using testing::must;
using testing::must_fail;

SchemaPtr task_schema() {
  static const SchemaPtr schema = must(parse_schema(R"(
    node Task { slug: String @key  rank: I32?  note: String?  tags: [String]?
                shape: Vector(2)? @embed("note") }
    node Team { name: String }
    edge Blocks: Task -> Task { since: Date? }
    edge Owns: Team -> Task)",
                                                    {}, *seeded_environment(1)));
  return schema;
}

std::string repeated(std::string_view text, size_t times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

Result<ir::QueryPtr> compile_filter(const std::string& clauses) {
  return compile_query("query q() { match { $t: Task " + clauses + " } return { $t } }",
                       task_schema());
}

TEST(QueryFile, DeclaresItsQueries) {
  const QueryFile file = must(QueryFile::parse(R"(set engine = v2;
    query find($slug: String, $n: U32 = 3, $at: Date?) @description("Finds") {
      match { $t: Task { slug: $slug } } return { $t } limit $n
    }
    query drop() { delete Task where true })",
                                               "f.gq"));
  const QueryDeclaration& find = file.queries()[must(file.pick("find"))];
  EXPECT_EQ(find.description, "Finds");
  EXPECT_EQ(file.queries()[1].text, "query drop() { delete Task where true }");
  EXPECT_TRUE(file.queries()[1].is_mutation && !find.is_mutation);
  EXPECT_TRUE(must_fail(file.pick("")).message().ends_with("name one: find, drop"));
  EXPECT_TRUE(must_fail(file.pick("fnd")).message().ends_with("did you mean 'find'?"));
  EXPECT_TRUE(must(bind_parameters(find.parameters, must(parse_json(R"({"slug":"a"})")))) ==
              (std::vector{Value("a"), Value(3), Value()}));
}

TEST(QueryFile, ReadsStatements) {
  const QueryFile csv = must(QueryFile::parse(
      R"(load csv "file:///e.csv" into edge:Owns delimiter "|" columns (from, to) mode insert;)",
      {}));
  const auto& load = std::get<CsvStatement>(csv.statement());
  EXPECT_TRUE(load.kind == EntityKind::kEdge && load.delimiter == '|' && !load.header);
  EXPECT_EQ(load.mode, "append");
  EXPECT_TRUE(csv.statement_writes());

  const auto branch = [](std::string_view text) {
    return std::get<BranchStatement>(must(QueryFile::parse(text, {})).statement());
  };
  EXPECT_EQ(branch("branch create a from commit \"01\"").from_commit, "01");
  EXPECT_EQ(branch("branch create a from commit").other, "commit");
  EXPECT_TRUE(branch("BRANCH MERGE a INTO b DRY RUN").dry_run);
}

TEST(QueryFile, NestsUpToTheLimitAndRefusesMore) {
  const std::vector<std::array<std::string, 3>> shapes = {
      {"(", "true", ")"},
      {"not ", "true", ""},
      {"coalesce(", "true", ")"},
      {"exists { $t.rank = 1 ", "", "}"},
      {"optional { ", "true", "}"},
      {"case when true then ", "true", " end"},
      {"from { match { ", "$t.rank = 1", "} return { $t } }"},
  };
  for (const auto& [open, middle, close] : shapes) {
    const auto nested = [&](size_t depth) {
      return compile_filter("true, " + repeated(open, depth) + middle + repeated(close, depth));
    };
    must(nested(open.starts_with("from") ? kMaxNesting / 2 - 2 : kMaxNesting - 2));
    const Error error = must_fail(nested(100'000));
    EXPECT_EQ(error.reason(), Reason::kResourceLimit) << open;
    EXPECT_EQ(error.details()["diagnostic"]["code"], Json("Q006"));
    EXPECT_LT(error.message().size(), 500U);
  }
}

TEST(QueryFile, LongChainsAreFlatOrRefused) {
  must(compile_filter("true" + repeated(" or $t.rank = 1", 5000)));
  must(compile_filter("$t.slug = 'a'" + repeated(" || 'b'", 5000)));
  must(compile_filter("case '" + repeated("x", 2 * kMiB) + "'" +
                      repeated(" when '' then true", 1000) + " end"));
  std::string doubling = "let $r0 = { match { $x: Task } return { $x } }";
  for (int level = 1; level < 60; ++level) {
    doubling += fmt::format(" let $r{} = union($r{}, $r{})", level, level - 1, level - 1);
  }
  for (const std::string& clauses :
       {"0 < 1" + repeated(" + 1", 100'000), "0 < " + repeated("- ", 100'000) + "$t.rank",
        "0 < " + repeated("(", 20) + "1" + repeated(repeated(" * 1", 20) + ")", 20),
        repeated("$t blocks $_ ", 2000), doubling}) {
    EXPECT_EQ(must_fail(compile_filter(clauses)).reason(), Reason::kResourceLimit);
  }
}

// Any rearrangement of valid text must compile or be refused with a place.
TEST(QueryFile, SurvivesShuffledTokens) {
  const std::vector<std::string> queries = {
      R"(query q ( $n : I64 = 2 , $v : Vector ( 2 ) ) { match { $t : Task { tags : "a" } , $t $e : < blocks > $u ,
         $m : Team $m * $t optional { $u blocks { 1 , 2 } $w } , not { $o ( owns | owns ) $u } let $x = cast ( $t . rank , F64 ) }
         where sum ( $b . rank ) { $b blocks $t } > - $n or match_terms ( $t . note , terms ( "a" , mode : any ) )
         return { $t . @id , case $x when 1 then [ 1 , $n ] else [ ] end as c , nearest ( $t . shape , $v ) }
         order { nearest ( $t . shape , $v ) , c desc nulls last } limit $n })",
      R"(query q ( ) { match { let $p = { match { $t : Task } return distinct { $t } } ,
         from rrf ( bm25 ( $p , $t . note , "a" ) , nearest ( union ( $p , $p ) , $t . shape , [ 1 , 2 ] , k : 3 ) ,
         weights : [ 1 , 2 ] ) as $s } return { $t , percentile ( $s , 0.5 ) as m , count ( distinct $t ) as n }
         order { rrf ( bm25 ( $t . note , "a" ) , bm25 ( $t . slug , "b" ) , 5 ) , $t . rank } limit 3 })",
      R"(query q ( $s : String ) { insert Task { slug : $s , tags : [ ] , note : null } if absent as $c
         update Task set { rank : if ( rank is null , 0 , rank % 2 ) } where @id in [ "a" ] if note = actor ( )
         order { rank } limit 1 returning { slug , @id } match { $t $e : blocks $u }
         insert Blocks { from : $c , @dst : $u . @id , since : date ( "2020-01-01" ) } delete $e })",
  };
  std::mt19937 random(1);
  for (const std::string& query : queries) {
    must(compile_query(query, task_schema()));
    std::vector<std::string> words;
    for (const std::string_view word : split(query, ' ')) {
      if (!word.empty()) words.emplace_back(word);
    }
    for (int round = 0; round < 1500; ++round) {
      std::vector<std::string> changed = words;
      const auto place = changed.begin() + static_cast<ptrdiff_t>(random() % (words.size() - 6));
      if (round % 3 == 0) {
        changed.erase(place, place + static_cast<ptrdiff_t>(1 + random() % 6));
      } else {
        *place = words[random() % words.size()];
      }
      const std::string text = fmt::format("{}", fmt::join(changed, " "));
      const Result<ir::QueryPtr> compiled = compile_query(text, task_schema());
      EXPECT_TRUE(compiled || compiled.error().details()["diagnostic"]["line"].as_int()) << text;
    }
  }
}

TEST(Lint, ReportsEachQueryAndWhatNoUpdateSets) {
  const LintReport report = lint_queries(R"(
    query ready() { match { $t: Task not { $_ blocks $t } } return { $t, $t.tags } }
    query rank() { update Task set { rank: 1 } where true }
    query drop($name: String) { delete Team where name = $name }
    query typo() { match { $t: Tsk } return { $t } })",
                                         "f.gq", task_schema());
  using enum EntityKind;
  EXPECT_EQ(report.error_count(), 1U);
  EXPECT_EQ(report.warning_count(), 3U);
  EXPECT_EQ(report.queries.at(0).reads, (TypeNames{{kNode, "Task"}, {kEdge, "Blocks"}}));
  EXPECT_EQ(report.queries.at(0).writes, TypeNames());
  EXPECT_EQ(report.queries.at(2).writes, (TypeNames{{kNode, "Team"}, {kEdge, "Owns"}}));
  EXPECT_EQ(must_fail(report.queries.at(3).compiled).details()["diagnostic"]["code"], Json("T1"));
  EXPECT_EQ(report.findings.at(0).property, "note");
  EXPECT_EQ(report.findings.at(1).property, "tags");

  EXPECT_TRUE(lint_queries("query q {", "f.gq", task_schema()).syntax_error);
}

}  // namespace
}  // namespace omnigraph

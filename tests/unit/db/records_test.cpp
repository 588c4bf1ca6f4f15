#include <gtest/gtest.h>

#include <string>
#include <string_view>

#include "branch/idempotency.h"
#include "db/transaction_result.h"
#include "history/merge/merge_outcome.h"
#include "support/results.h"
#include "text/json_bytes.h"
#include "text/json_parse.h"
#include "transfer/load/load_result.h"
#include "write/migrate/migrate.h"

namespace omnigraph {
namespace {

// A record holds each `rows` array as it was spelt.
Json with_raw_rows(const Json& value) {
  Json copy = value.as_array() != nullptr ? Json::array() : value;
  for (const Json& item : items_of(value)) copy.push(with_raw_rows(item));
  if (value.as_object() == nullptr) return copy;
  for (const auto& [name, member] : *value.as_object()) {
    const bool is_rows = name == "rows" && member.as_array() != nullptr;
    copy.set(name, is_rows ? Json(Json::Raw{member.text()}) : with_raw_rows(member));
  }
  return copy;
}

template <Recordable T>
void expect_replayed_whole(std::string_view text) {
  const Json record = with_raw_rows(testing::must(parse_json(text)));
  for (const Json& stored : {record, with_rows_withheld(record)}) {
    EXPECT_EQ(WriteResult(stored).as<T>().to_json().text(), stored.text());
  }
}

TEST(Records, AReplayLosesNothingOfThem) {
  expect_replayed_whole<MutationResult>(R"({"query_name":"q","affected_nodes":1,"affected_edges":2,
    "columns":["n"],"rows":[{"n":1.50}],"row_type":{"n":"Json"},"json_columns":["n"]})");
  expect_replayed_whole<MutationResult>(R"({"query_name":"q","affected_nodes":1,"affected_edges":0,
    "columns":["n"],"rows":[],"rows_purged":true})");
  expect_replayed_whole<TransactionResult>(R"({"steps":[
    {"kind":"read","query_name":"r","columns":["n"],"rows":[{"n":1}],
     "digest":"000102030405060708090a0b0c0d0e0f"},
    {"query_name":"m","affected_nodes":1,"affected_edges":0,"json_columns":["j"],"kind":"mutation"},
    {"kind":"load","affected_nodes":3,"affected_edges":4,"notices":["skipped"]}]})");
  expect_replayed_whole<LoadResult>(R"({"tables":[{"edge":true,"name":"Knows","rows":2}],
    "branch_created":true,"rejected":3,"faults":[
      {"kind":"unreadable","subject":null,"count":1,"examples":["line 1: no"]},
      {"kind":"cardinality","subject":"Knows","count":2,"examples":[]}],"rejects":"x"})");
  expect_replayed_whole<MigrationResult>(R"({"steps":[{"kind":"change_default","type_kind":"node",
    "type_name":"T","property_name":"n","default":7,"description":"d"}],"manifest_version":9})");
  expect_replayed_whole<MergeResult>(R"({"schema_steps":[{"kind":"of_a_later_release"}],
    "outcome":"fast_forward","source_commit_id":"01ARZ3NDEKTSV4RRFFQ69G5FAV","conflict_digest":"d",
    "settled_conflicts":[
      {"kind":"divergent_update","entity_kind":"edge","type_name":"Knows","side":"source","count":2}]})");
}

TEST(Records, AMessageKeepsEveryByteAndAStoredStringIsJsonText) {
  const auto bytes_of_json = [](const Json& value, StringBytes strings) {
    std::string bytes;
    ByteWriter out(bytes);
    write_json_bytes(out, value, strings);
    return bytes;
  };
  Json sent = testing::must(parse_json("[1.50,-0.0,1e-05,18446744073709551615,-3,true,null,{}]"));
  sent.push("\xff").push(Json::Raw{"[1.0]"});
  const std::string bytes = bytes_of_json(sent, StringBytes::kVerbatim);
  ByteReader in(bytes);
  const Json received = read_json_bytes(in);
  EXPECT_TRUE(in.ok() && in.at_end());
  EXPECT_EQ(received, sent);
  EXPECT_EQ(received.text(), sent.text());
  EXPECT_EQ(bytes_of_json("a", StringBytes::kQuoted), std::string("\0\3\"a\"", 5));
}

}  // namespace
}  // namespace omnigraph

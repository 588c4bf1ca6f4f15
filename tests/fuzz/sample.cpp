#include "fuzz/sample.h"

#include <string>

#include "db/transaction_result.h"
#include "history/merge/merge_outcome.h"
#include "transfer/load.h"
#include "transfer/load/load_result.h"
#include "write/migrate/migrate.h"

namespace omnigraph::fuzz {

void read_as_each_result(const Json& record) {
  MutationResult::from_json(record).to_json().text();
  TransactionResult::from_json(record).to_json().text();
  LoadResult::from_json(record).to_json().text();
  MergeResult::from_json(record).to_json().text();
  MigrationResult::from_json(record).to_json().text();
}

void fill_sample(Graph& graph, size_t docs) {
  std::string lines = R"({"type":"Tag","id":"t","data":{"name":"tag"}})";
  for (size_t doc = 0; doc < docs; ++doc) {
    lines += fmt::format(
        R"(
        {{"type":"Doc","data":{{"slug":"d{0}","text":"red{1} fox","n":{0},"x":{1}.5,"ok":true,"day":{1},"kind":"a","tags":["t{1}"],"v":[{1},{2}]}}}}
        {{"edge":"Cites","id":"c{0}","from":"d{0}","to":"d{2}"}})",
        doc, doc % 7, doc * doc % docs);
    if (doc % 5 == 0)
      lines += fmt::format("\n{{\"edge\":\"Has\",\"from\":\"d{}\",\"to\":\"t\"}}", doc);
  }
  StringSource source(lines);
  testing::must(load(graph, source, {}, {}));
}

}  // namespace omnigraph::fuzz

#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/error.h"
#include "lang/gq.h"
#include "query/prepared_query.h"

namespace omnigraph {

// A parsed source text, with its queries as compiled for the last few schemas. Safe to share
// between threads.
class CompiledSource {
 public:
  static Result<std::shared_ptr<CompiledSource>> parse(std::string_view text,
                                                       std::string_view file);
  CompiledSource(QueryFile parsed, std::string_view text, std::string_view file);

  const QueryFile& parsed() const { return parsed_; }
  bool is(std::string_view text, std::string_view file) const {
    return text == text_ && file == file_;
  }
  Result<std::shared_ptr<const PreparedQuery>> prepare(size_t query, const SchemaPtr& schema);

  // Whether a read of this query has lately been too slow for a thread that must not be held.
  bool was_slow(size_t query);
  void mark_slow(size_t query);

 private:
  struct Compiled {
    std::vector<std::shared_ptr<const PreparedQuery>> by_schema;  // the newest last
    int slow_calls_left = 0;
    int suspect_calls_left = 0;
  };

  QueryFile parsed_;
  std::string text_;
  std::string file_;
  std::mutex mutex_;
  std::vector<Compiled> queries_;
};

// The sources in recent use, within a bound on their size. Safe to share between threads.
class QueryCache {
 public:
  Result<std::shared_ptr<CompiledSource>> find_or_parse(std::string_view text,
                                                        std::string_view file);

 private:
  using Generation = std::unordered_map<uint64_t, std::shared_ptr<CompiledSource>>;

  // When the young generation is full it becomes the old one. What is still in use moves back, so
  // one-off texts cannot push out the queries that a fleet runs all day.
  std::mutex mutex_;
  Generation young_;
  Generation old_;
  size_t young_bytes_ = 0;
};

}  // namespace omnigraph

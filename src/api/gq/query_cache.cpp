#include "api/gq/query_cache.h"

#include <utility>

#include "base/hash.h"
#include "base/limits.h"

namespace omnigraph {
namespace {

// Counted in source text. Syntax trees and plans are some tens of times larger.
constexpr size_t kGenerationBytes = kMiB;
constexpr size_t kSourceOverheadBytes = 512;
constexpr size_t kSchemasPerQuery = 4;
constexpr int kCallsAssumedSlow = 64;
// One slow call mostly means that its thread lost the core. It takes another among so many.
constexpr int kCallsSuspected = 4;

}  // namespace

Result<std::shared_ptr<CompiledSource>> CompiledSource::parse(std::string_view text,
                                                              std::string_view file) {
  return std::make_shared<CompiledSource>(OG_TRY(QueryFile::parse(text, file)), text, file);
}

CompiledSource::CompiledSource(QueryFile parsed, std::string_view text, std::string_view file)
    : parsed_(std::move(parsed)), text_(text), file_(file), queries_(parsed_.queries().size()) {}

Result<std::shared_ptr<const PreparedQuery>> CompiledSource::prepare(size_t query,
                                                                     const SchemaPtr& schema) {
  std::unique_lock lock(mutex_);
  auto& known = queries_[query].by_schema;
  for (const auto& prepared : known) {
    if (prepared->query().schema == schema) return prepared;
  }
  lock.unlock();
  auto prepared = std::make_shared<const PreparedQuery>(OG_TRY(parsed_.compile(query, schema)));
  lock.lock();
  if (known.size() == kSchemasPerQuery) known.erase(known.begin());
  return known.emplace_back(std::move(prepared));
}

bool CompiledSource::was_slow(size_t query) {
  const std::lock_guard lock(mutex_);
  Compiled& compiled = queries_[query];
  const bool is_slow = compiled.slow_calls_left > 0;
  int& left = is_slow ? compiled.slow_calls_left : compiled.suspect_calls_left;
  if (left > 0) --left;
  return is_slow;
}

void CompiledSource::mark_slow(size_t query) {
  const std::lock_guard lock(mutex_);
  Compiled& compiled = queries_[query];
  if (compiled.suspect_calls_left > 0) compiled.slow_calls_left = kCallsAssumedSlow;
  compiled.suspect_calls_left = kCallsSuspected;
}

Result<std::shared_ptr<CompiledSource>> QueryCache::find_or_parse(std::string_view text,
                                                                  std::string_view file) {
  const uint64_t key = hash64(text, hash64(file));
  const auto find_in = [&](const Generation& generation) -> std::shared_ptr<CompiledSource> {
    const auto found = generation.find(key);
    return found != generation.end() && found->second->is(text, file) ? found->second : nullptr;
  };

  Generation dropped;  // freed after the lock is released
  std::unique_lock lock(mutex_);
  if (auto source = find_in(young_)) return source;
  std::shared_ptr<CompiledSource> source = find_in(old_);
  if (!source) {
    lock.unlock();
    source = OG_TRY(CompiledSource::parse(text, file));
    lock.lock();
  }
  const size_t bytes = text.size() + file.size() + kSourceOverheadBytes;
  if (bytes > kGenerationBytes) return source;
  if (young_bytes_ + bytes > kGenerationBytes) {
    dropped = std::exchange(old_, std::exchange(young_, {}));
    young_bytes_ = 0;
  }
  young_[key] = source;
  young_bytes_ += bytes;
  return source;
}

}  // namespace omnigraph

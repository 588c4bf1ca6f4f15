#include "graph/commit/compaction_claim.h"

#include <tuple>

#include "base/limits.h"
#include "log/fields.h"
#include "log/layout.h"

namespace omnigraph {
namespace {

constexpr uint64_t kClaimFromBytes = kMiB;
// A claim whose holder died lasts for a minute, and a second for each of these.
constexpr uint64_t kSlowestBytesPerSecond = kMiB;

}  // namespace

std::optional<CompactionClaim> CompactionClaim::take(ObjectStore& store, Environment& environment,
                                                     const Compaction& compaction) {
  CompactionClaim claim;
  if (compaction.input_bytes() < kClaimFromBytes) return claim;
  // By the oldest input, since the plan takes in more segments as folds add them.
  const std::string key = std::string(kClaimsPrefix) + compaction.inputs.front().id.text();
  const Microseconds now = environment.wall_time();
  const std::chrono::seconds lifetime(60 + compaction.input_bytes() / kSlowestBytesPerSecond);
  const std::string bytes = encode_expiry(now + lifetime, key);
  if (store.create(key, bytes) == CreateOutcome::kExists) {
    if (decode_expiry(store.get(key).value_or(""), key) > now) return std::nullopt;
    std::ignore = store.put(key, bytes);
  }
  claim.key_ = key;
  return claim;
}

void CompactionClaim::release(ObjectStore& store) const {
  if (key_) std::ignore = store.remove({&*key_, 1});
}

}  // namespace omnigraph

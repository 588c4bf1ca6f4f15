#include "log/place_guard.h"

#include <algorithm>
#include <tuple>
#include <utility>
#include <vector>

#include "log/layout.h"
#include "log/planted_bug.h"

namespace omnigraph {
namespace {

constexpr Microseconds kLookEarlyAfter = kPlaceLease / 2;
// Leaves a write the rest of the lease to arrive in.
constexpr Microseconds kLookFirstAfter = kPlaceLease * 3 / 4;
constexpr size_t kKeysPerRemoval = 1000;

}  // namespace

PlaceGuard::PlaceGuard(std::shared_ptr<ObjectStore> store, std::shared_ptr<Environment> environment,
                       FormatStamp stamp, Microseconds seen_at)
    : ForwardingStore(std::move(store)),
      environment_(std::move(environment)),
      stamp_(stamp),
      seen_at_(seen_at) {}

Microseconds PlaceGuard::age() const {
  if (is_planted(PlantedBug::kNeverCheckPlace)) return {};
  return environment_->steady_time() - seen_at_.load();
}

Failure PlaceGuard::replaced() const {
  return fail(Reason::kStorageUnavailable,
              "the graph at '{}' has been removed or replaced since this process opened it; start "
              "the process again",
              location());
}

Status PlaceGuard::judge(const Result<std::string>& stamp, Microseconds started) {
  is_looking_early_ = false;
  if (!stamp && stamp.error().reason() != Reason::kNotFound) return Failure(stamp.error());
  const auto found = FormatStamp::decode(stamp.value_or(""), location());
  if (!found && found.error().reason() == Reason::kUnsupportedFormat) return Failure(found.error());
  if (!found || !found->is_same_place(stamp_)) is_replaced_ = true;
  if (is_replaced_) return replaced();
  // A slower look may overwrite a later time, which only brings the next look forward.
  seen_at_ = std::max(seen_at_.load(), started);
  return {};
}

Status PlaceGuard::look() {
  const Microseconds started = environment_->steady_time();
  return judge(inner().get(std::string(kStampKey)), started);
}

Status PlaceGuard::check() {
  if (is_replaced_) return replaced();
  return age() <= kPlaceLease ? Status() : look();
}

bool PlaceGuard::should_look_early() {
  const Microseconds since = age();
  return since > kLookEarlyAfter && since <= kLookFirstAfter && !is_looking_early_.exchange(true);
}

Status PlaceGuard::look_before_writing() {
  if (is_replaced_) return replaced();
  if (age() <= kLookFirstAfter) return {};
  return look();
}

std::vector<Result<std::string>> PlaceGuard::read_many(std::span<const ReadRequest> requests) {
  if (is_replaced_) return {requests.size(), replaced()};
  // An immutable object has a random name, which no other graph gives to other bytes.
  if (age() <= kLookFirstAfter || std::ranges::all_of(requests, &ReadRequest::immutable)) {
    return inner().read_many(requests);
  }
  std::vector<ReadRequest> all(requests.begin(), requests.end());
  all.push_back({.key = std::string(kStampKey)});
  const Microseconds started = environment_->steady_time();
  auto results = inner().read_many(all);
  const Status same = judge(results.back(), started);
  results.pop_back();
  if (!same) std::ranges::fill(results, Result<std::string>(Failure(same.error())));
  return results;
}

Status PlaceGuard::put(const std::string& key, std::string_view bytes) {
  OG_TRY(look_before_writing());
  return inner().put(key, bytes);
}

Result<CreateOutcome> PlaceGuard::create(const std::string& key, std::string_view bytes) {
  OG_TRY(look_before_writing());
  const CreateOutcome outcome = OG_TRY(inner().create(key, bytes));
  // A request that has outlasted the lease may have landed in another graph.
  if (age() <= kPlaceLease || look()) return outcome;
  if (!is_replaced_) return CreateOutcome::kUnknown;
  take_back(key, bytes);
  return replaced();
}

// In a restored copy of this graph the same bytes may be there by right, and so they stay.
void PlaceGuard::take_back(const std::string& key, std::string_view bytes) {
  const auto theirs = FormatStamp::decode(inner().get(std::string(kStampKey)).value_or(""), "");
  const bool is_copy = theirs && theirs->graph == stamp_.graph;
  if (!is_copy && inner().get(key) == bytes) std::ignore = inner().remove({&key, 1});
}

Result<std::unique_ptr<ObjectWriter>> PlaceGuard::open_writer(const std::string& key) {
  OG_TRY(look_before_writing());
  return inner().open_writer(key);
}

Status PlaceGuard::remove(std::span<const std::string> keys) {
  // One request's worth at a time, since a long list outlasts the lease.
  while (!keys.empty()) {
    const size_t count = std::min(keys.size(), kKeysPerRemoval);
    OG_TRY(look_before_writing());
    OG_TRY(inner().remove(keys.first(count)));
    keys = keys.subspan(count);
  }
  return {};
}

}  // namespace omnigraph

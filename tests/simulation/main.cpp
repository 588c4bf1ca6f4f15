// The seeded simulation of the commit protocol. See docs/simulation.md.

#include <charconv>
#include <cstdlib>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "log/planted_bug.h"
#include "simulation/run.h"

namespace omnigraph::simulation {
namespace {

constexpr std::string_view kUsage =
    "Usage: simulate [--seeds COUNT [--from FIRST]]   check the invariants on each seed\n"
    "       simulate --replay SEED                    run one seed and print every answer\n"
    "       simulate --planted COUNT                  catch each planted bug within COUNT seeds\n";

constexpr std::pair<PlantedBug, std::string_view> kPlantedBugs[] = {
    {PlantedBug::kDropWithoutFence, "a drop does not stop a publication that is on its way"},
    {PlantedBug::kAppendDuringPause, "a writer appends behind the fence of a purge"},
    {PlantedBug::kInstallAcrossRewrite,
     "a write that was prepared before a purge commits after it"},
    {PlantedBug::kSkipCheckOfAsideReads, "a large write commits although its tables have changed"},
    {PlantedBug::kSkipPreconditionAfterLostRace, "a precondition is skipped after a lost race"},
    {PlantedBug::kTakeLostReplyForFailure, "a lost reply is taken for a failure"},
    {PlantedBug::kRefuseOnStaleView, "a refusal is given without a look at the log"},
    {PlantedBug::kSettleWithoutFence, "an operation is settled without a fence"},
    {PlantedBug::kSkipLeaseAfterAppend, "the lease is not checked after an append"},
    {PlantedBug::kAdoptWithoutSync, "a dead writer's entry is adopted without a sync"},
    {PlantedBug::kPublishCondemnedFold, "a fold is published across a cleanup's fence"},
    {PlantedBug::kTrustCommitIdOfLostEntry,
     "a load trusts a commit id from an entry that lost its race"},
    {PlantedBug::kNeverCheckPlace, "a process does not check that its graph is still there"},
    {PlantedBug::kTakeBackWithoutSettling,
     "a passed write is taken back without a look at the log"},
    {PlantedBug::kAppendWithoutConsent, "a passed write is appended without its sender's consent"},
    {PlantedBug::kSettleFirstIntent, "a sender forgets that its write was tried again"},
};

int check_seeds(uint64_t first, uint64_t count, bool traces) {
  uint64_t failures = 0;
  for (uint64_t seed = first; seed < first + count && failures < 10; ++seed) {
    // Streams take turns away from the rarer races, so only half of the seeds have them.
    if (const auto violation = run_seed(seed, traces, seed % 2 == 1)) {
      fmt::print("seed {}: {}\n", seed, *violation);
      ++failures;
    }
  }
  if (failures == 0) fmt::print("{} seeds from {} passed\n", count, first);
  return failures == 0 ? 0 : 1;
}

// A seed counts only if it passes without the bug.
bool catch_bug(PlantedBug bug, std::string_view description, uint64_t count) {
  for (uint64_t seed = 0; seed < count; ++seed) {
    planted_bug = bug;
    const auto violation = run_seed(seed, false);
    planted_bug = PlantedBug::kNone;
    if (violation && !run_seed(seed, false)) {
      fmt::print("caught by seed {}: {} ({})\n", seed, description, *violation);
      return true;
    }
  }
  fmt::print("NOT CAUGHT: {}\n", description);
  return false;
}

std::optional<uint64_t> take_option(std::vector<std::string_view>& arguments,
                                    std::string_view name) {
  for (auto flag = arguments.begin(); arguments.end() - flag >= 2; ++flag) {
    uint64_t value = 0;
    const std::string_view text = flag[1];
    if (*flag == name && std::from_chars(text.begin(), text.end(), value).ptr == text.end()) {
      arguments.erase(flag, flag + 2);
      return value;
    }
  }
  return std::nullopt;
}

int simulate(std::vector<std::string_view> arguments) {
  const auto seeds = take_option(arguments, "--seeds");
  const auto first = take_option(arguments, "--from");
  const auto replay = take_option(arguments, "--replay");
  const auto planted = take_option(arguments, "--planted");
  if (!arguments.empty()) {
    fmt::print(stderr, "{}", kUsage);
    return 64;
  }
  if (replay) return check_seeds(*replay, 1, true);
  if (!planted) return check_seeds(first.value_or(0), seeds.value_or(100'000), false);
  bool all_caught = true;
  for (const auto& [bug, description] : kPlantedBugs)
    all_caught &= catch_bug(bug, description, *planted);
  return all_caught ? 0 : 1;
}

}  // namespace
}  // namespace omnigraph::simulation

int main(int count, char** arguments) {
  // Real threads would take the order of events out of the seed's hands.
  ::setenv("OMNIGRAPH_THREADS", "1", 1);
  return omnigraph::simulation::simulate({arguments + 1, arguments + count});
}

#pragma once

#include <cstdint>

namespace omnigraph {

// Mistakes that the simulation must catch, to show that it can fail. Only the simulation compiles
// the code with OMNIGRAPH_SIMULATION; everywhere else the checks are constants and vanish.
enum class PlantedBug : uint8_t {
  kNone,
  kSkipPreconditionAfterLostRace,
  kTakeLostReplyForFailure,
  kRefuseOnStaleView,
  kSettleWithoutFence,
  kSkipLeaseAfterAppend,
  kAdoptWithoutSync,
  kPublishCondemnedFold,
  kTrustCommitIdOfLostEntry,
  kNeverCheckPlace,
  kTakeBackWithoutSettling,
  kAppendWithoutConsent,
  kSettleFirstIntent,
  kSkipCheckOfAsideReads,
  kAppendDuringPause,
  kInstallAcrossRewrite,
  kDropWithoutFence,
};

#ifdef OMNIGRAPH_SIMULATION
inline PlantedBug planted_bug = PlantedBug::kNone;
inline bool is_planted(PlantedBug bug) { return planted_bug == bug; }
#else
constexpr bool is_planted(PlantedBug /*bug*/) { return false; }
#endif

}  // namespace omnigraph

#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "branch/branch.h"
#include "branch/heartbeat.h"

namespace omnigraph {

// One write's hold on some tables of a branch (see TableHold). It is renewed in the background,
// ends with the write's commit or else with this object, and lapses soon after its process dies.
class HoldKeeper {
 public:
  explicit HoldKeeper(OpenBranchPtr branch) : branch_(std::move(branch)) {}
  HoldKeeper(const HoldKeeper&) = delete;
  HoldKeeper& operator=(const HoldKeeper&) = delete;
  ~HoldKeeper();

  // Waits until no other write has a hold, and then holds `tables`, or all if there are none.
  // Afterwards the branch's known view has every commit that came before the hold.
  Status take(const std::vector<TypeId>& tables, Microseconds deadline,
              std::shared_ptr<const std::atomic<bool>> cancelled);
  // kNoHolder before the first take().
  HolderId holder() const { return holder_; }

 private:
  OpenBranchPtr branch_;
  HolderId holder_ = kNoHolder;
  std::optional<Heartbeat> renewal_;
};

}  // namespace omnigraph

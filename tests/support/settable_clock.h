#pragma once

#include <chrono>
#include <cstdint>
#include <memory>

#include "base/environment.h"

namespace omnigraph::testing {

// A seeded environment whose wall clock is off by `error`.
class SettableClock final : public Environment {
 public:
  Microseconds wall_time() override {
    return right_->wall_time() + std::chrono::days(1000) + error;
  }
  Microseconds steady_time() override { return right_->steady_time(); }
  void sleep(Microseconds duration) override { right_->sleep(duration); }
  uint64_t random() override { return right_->random(); }

  Microseconds error{0};

 private:
  std::shared_ptr<Environment> right_ = seeded_environment(1);
};

}  // namespace omnigraph::testing

#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <thread>

#include "base/error.h"
#include "base/io.h"

namespace omnigraph {

// Reads a request's body on a thread of its own, so that waiting for more of it never holds up the
// response. At most two pieces are in memory.
class BodyFeed {
 public:
  // `wake` is called from that thread when ready() becomes true, and never after destruction.
  BodyFeed(std::shared_ptr<ByteSource> source, std::function<void()> wake);
  // A read cannot be interrupted: one that is under way is left to end by itself.
  ~BodyFeed();

  // Whether take() has an answer.
  bool ready() const;
  // Like ByteSource::read, but empty where that would wait.
  std::optional<Result<size_t>> take(std::span<char> into);

 private:
  struct State;
  std::shared_ptr<State> state_;
  std::thread reader_;
};

}  // namespace omnigraph

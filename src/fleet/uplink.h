#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "fleet/member_context.h"
#include "fleet/messages.h"
#include "fleet/notices.h"

namespace omnigraph {

// A sender's connection to one committer.
//
// The committer appends a write only in an attempt to which the sender has consented. So a sender
// that stops consenting knows the only entry that can hold the write, and settles that entry in the
// log as it would settle a lost reply of its own. Safe to share between threads.
class Uplink final : public Receiver, public std::enable_shared_from_this<Uplink> {
 public:
  struct Fate {
    // None if the write has not been made and never will be, so that the caller must make it.
    std::optional<Result<WriteOutcome>> outcome;
    bool should_reroute = false;  // later writes to the branch would fare no better here
  };
  // Called once, on any thread. It may use storage only if there is no outcome.
  using Done = std::function<void(Fate)>;

  Uplink(MemberContextPtr context, MemberNotice committer)
      : context_(std::move(context)), committer_(std::move(committer)) {}

  const MemberNotice& committer() const { return committer_; }

  // Dials, unless that has been done, and waits for the committer's welcome. False if it has
  // closed.
  bool open();
  bool is_closed();
  // Takes back every write that has no answer.
  void close();
  // False, with `done` untouched, if the link is not open or the request is too long. `deadline`,
  // in steady time, ends the attempts to settle the write.
  bool pass(const std::string& branch, std::string_view request, Microseconds deadline, Done& done);

  void receive(std::string_view bytes) override;
  void closed() override { close(); }
  bool knows_its_peer() override { return true; }

 private:
  enum class State : uint8_t { kNew, kOpening, kOpen, kClosed };

  struct PassedWrite {
    std::string branch;
    Microseconds deadline{0};
    Done done;
    std::optional<WriteOutcome> intent;  // the last one consented to
    uint64_t heard_at_tick = 0;
    bool should_reroute = true;
  };
  using Writes = std::map<uint64_t, PassedWrite>;

  bool take(const PeerMessage& message);
  bool take_news(const PeerMessage& message);
  void prove(const Challenge& challenge);
  void send(const PeerMessage& message);

  void watch();
  void warm_up(const std::string& branch);
  // Unlocks.
  void start_settling(std::unique_lock<std::mutex>& lock);
  void settle_taken_back(const std::string& branch);
  void settle(Writes writes);
  Result<bool> was_stored(const OperationId& operation, Microseconds deadline);

  const MemberContextPtr context_;
  const MemberNotice committer_;
  MessageReader reader_;

  std::mutex mutex_;
  std::condition_variable state_changed_;
  State state_ = State::kNew;
  std::shared_ptr<Channel> channel_;
  uint64_t writes_passed_ = 0;
  Writes unanswered_;
  Writes taken_back_;
  // Silence is counted in the watcher's naps, not by the clock, so that a sender that was frozen
  // itself does not blame the committer.
  uint64_t tick_ = 0;
  uint64_t heard_at_tick_ = 0;
  bool is_watching_ = false;
  // Each has a task of its own, since each has its own log to ask.
  std::set<std::string> branches_being_settled_;
};

}  // namespace omnigraph

#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "base/limits.h"
#include "branch/write.h"

// What a server that passes writes on (the sender) and the one that commits them (the committer)
// say to each other. See docs/formats/fleet.md.
namespace omnigraph {

// Servers with different numbers pass nothing to each other.
inline constexpr uint64_t kPeerProtocol = 1;

// A longer write, or one with a longer result, is committed by the server that it came to.
inline constexpr size_t kMaxPassedBytes = 4 * kMiB;

enum class MessageKind : uint8_t {
  kHello,      // sender: names the member that it wants
  kChallenge,  // committer: write this into the bucket
  kProved,     // sender: it is written
  kWelcome,    // committer: it was there
  kWrite,      // sender: a request
  kIntent,     // committer: the outcome that the write will have, if its next append is stored
  kConsent,    // sender: it has noted that intent
  kWithdraw,   // sender: it has taken the write back, and consents to nothing more
  // The committer ends each write with one of these.
  kStored,    // the last intent came true
  kOutcome,   // a success without a commit of its own
  kRefusal,   // an error that any server would have given
  kDeclined,  // the write is handed back
  kMoved,     // the same, because this server passes the branch's writes on itself
  kFailing,   // the same, because this server cannot use the store

  kWaiting,  // committer: all is well, but a large write holds the tables that this one needs
};

struct PeerMessage {
  MessageKind kind{};
  uint64_t number = 0;  // of the write; in kHello, the protocol; in kChallenge, the round
  std::string_view body;

  std::string encode() const;
};

// Cuts a connection's bytes into messages.
class MessageReader {
 public:
  // Calls `take` with each message that `bytes` complete. False, for good, once `take` is, or a
  // message is malformed or has more than `max_body_bytes`.
  bool read(std::string_view bytes, size_t max_body_bytes,
            const std::function<bool(const PeerMessage&)>& take);

 private:
  std::string unread_;
  bool has_failed_ = false;
};

std::string encode_outcome(const WriteOutcome& outcome);
WriteOutcome read_outcome(ByteReader& in);
std::string encode_refusal(const Error& error);
Error read_refusal(ByteReader& in);

// Whether the error is about the write itself and left no trace, so that it may be passed back.
bool is_refusal(Reason reason);

}  // namespace omnigraph

#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/io.h"
#include "server/http/message.h"

namespace omnigraph {

class ProvenToken;

// What carries an exchange: its connection.
class Carrier {
 public:
  virtual ~Carrier() = default;
  // Runs the task on the connection's thread: at once, if that is this thread.
  virtual void dispatch(std::function<void()> task) = 0;
  // From any thread: the exchange has output, or room for more of the body.
  virtual void wake() = 0;
  virtual const std::string& peer_address() const = 0;

  // The handler keeps this from one request to the next. Only for the connection's thread.
  std::shared_ptr<ProvenToken> last_token;
};

// One request and its reply, as a mailbox between a connection and whichever threads do the work.
// Each direction holds a bounded number of bytes, so the slower side sets the pace. A handler ends
// it with reply(), or with begin_reply(), any number of write() and end_reply().
class Exchange final : public ByteSource, public ByteSink {
 public:
  Exchange(RequestHead head, std::shared_ptr<Carrier> carrier);

  const RequestHead& head() const { return head_; }
  Carrier& carrier() const { return *carrier_; }
  // Set once the client has gone. It stays valid without the exchange.
  std::shared_ptr<const std::atomic<bool>> cancelled() const { return cancelled_; }

  // These two are for the connection's thread. `take` is called there with each piece of the body,
  // the last time with `is_last` or with a failure. It returns whether it wants more.
  using BodyTaker = std::function<bool(Result<std::string> piece, bool is_last)>;
  void receive_body(BodyTaker take);
  // The body may pause for any time, and a server that is stopping does not wait for the end.
  void mark_endless() { is_endless_ = true; }

  // The body, for a thread that may wait.
  Result<size_t> read(std::span<char> into) override;
  std::optional<uint64_t> size() const override { return head_.body_bytes; }
  void abandon() override;

  void reply(Reply whole);
  // The body is chunked, unless `head` has a Content-Length.
  void begin_reply(Reply head);
  Status write(std::string_view bytes) override;
  // A reply that is not complete is cut off in a way that the client can tell.
  void end_reply(bool is_complete);

  // The rest is for the connection.
  enum class Ending : uint8_t { kNotYet, kComplete, kCutOff };
  struct Output {
    std::optional<Reply> head;
    bool is_whole = false;  // `head` has the whole body
    std::string bytes;
    Ending ending = Ending::kNotYet;
  };
  Output take_output();
  bool is_endless() const { return is_endless_; }
  bool wants_body();
  void give_body(Result<std::string> piece, bool is_last);
  void cancel() { *cancelled_ = true; }
  // Nothing more will arrive or be sent.
  void disconnect();

 private:
  const RequestHead head_;
  const std::shared_ptr<Carrier> carrier_;
  const std::shared_ptr<std::atomic<bool>> cancelled_ = std::make_shared<std::atomic<bool>>();
  BodyTaker taker_;
  bool is_endless_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  bool is_being_read_ = false;
  std::string inbox_;
  size_t inbox_offset_ = 0;
  std::optional<Status> body_end_;
  Output outbox_;
  bool is_disconnected_ = false;
};

// Called on a connection's thread once a request's head has arrived. It must not wait.
using RequestHandler = std::function<void(std::shared_ptr<Exchange>)>;

}  // namespace omnigraph

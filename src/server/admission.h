#pragma once

#include <atomic>
#include <cstddef>
#include <mutex>
#include <string>

#include "base/error.h"
#include "base/hash_map.h"
#include "server/http/http_server.h"
#include "server/options.h"

namespace omnigraph {

// Counts what the requests being served hold, and refuses more than the limits with kOverloaded.
// Safe to share between threads.
class Admission {
 public:
  Admission(const ServerOptions& options, const HttpServer& http)
      : options_(options), http_(http) {}

  size_t requests() const { return requests_; }
  size_t buffered_bytes() const { return body_bytes_ + http_.unsent_bytes(); }

  // What one request holds, until this is released or destroyed.
  class Ticket {
   public:
    explicit Ticket(Admission& admission) : admission_(admission) {}
    Ticket(const Ticket&) = delete;
    Ticket& operator=(const Ticket&) = delete;
    ~Ticket() { release(); }

    Status admit();
    Status admit_writer(const std::string& actor);
    // For work that may need much memory, and is about to start.
    Status admit_work();
    // The request's body has grown to this size.
    Status hold_body(size_t bytes);
    void release();

   private:
    Admission& admission_;
    bool is_counted_ = false;
    bool is_working_ = false;
    size_t body_bytes_ = 0;
    std::string writer_;
  };

 private:
  const ServerOptions& options_;
  const HttpServer& http_;
  std::atomic<size_t> requests_ = 0;
  std::atomic<size_t> working_ = 0;
  std::atomic<size_t> body_bytes_ = 0;
  std::mutex mutex_;
  StringMap<size_t> writes_by_actor_;
};

}  // namespace omnigraph

#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "api/connection.h"
#include "storage/http/http_client.h"

namespace omnigraph {

// In a path, stands for the only graph of a server that has just one.
inline constexpr std::string_view kOnlyGraph = "-";

// Gives the bearer token for a request. `refused` is empty, or the token that the server has just
// refused. Called from any thread.
using TokenSource = std::function<Result<std::string>(std::string_view refused)>;

struct ServerAddress {
  std::string url;       // with no '/' at the end
  std::string graph_id;  // empty for the server's only graph
  std::string token;
  std::string ca_file;
  TokenSource token_source;  // if set, in place of `token`
};

// Calls operations by their first routes. A write whose reply is lost is sent again under one
// idempotency key, made up if it has none; if that brings no answer, or the write cannot be
// repeated, the error is kRecoveryRequired. A token that can be renewed is, when the server refuses
// it or it expires during a wait or a feed. Safe to share between threads.
class RemoteConnection final : public Connection {
 public:
  RemoteConnection(ServerAddress address, std::shared_ptr<Environment> environment);

  Result<Json> call(const Request& request, const Streams& streams) override;
  // Of the server's graphs that the caller may know of. It takes no right to ask.
  Result<std::vector<std::string>> graph_ids();
  uint64_t requests_sent() const { return requests_sent_; }

 private:
  struct Attempt {
    Result<Json> result;
    bool undecided = false;        // the server may have acted, and has not said so
    bool is_direct = false;        // the server has said that no proxy is in between
    bool was_turned_away = false;  // for its token or for lack of one, with nothing done
  };

  Result<std::string> graph_id();
  // `amended` is as for unbind_request(), and spares a copy of the fields, which may be large.
  Attempt attempt(const Operation& operation, const std::string& graph, const Json& fields,
                  const Streams& streams, Json amended = {});
  Attempt send(const Operation& operation, const std::string& graph, const Json& fields,
               const Json& amended, const Streams& streams, const std::string& token);
  Result<Json> follow(const Request& request, const std::string& graph, Streams streams);
  Result<Json> download(const Request& request, const std::string& graph, Streams streams);
  Result<Json> stream(const Request& request, const std::string& graph, const Streams& streams);
  Result<Json> write(const Request& request, const std::string& graph, const Streams& streams);

  ServerAddress address_;
  std::shared_ptr<Environment> environment_;
  HttpClient client_;
  std::mutex graph_id_mutex_;
  std::atomic<uint64_t> requests_sent_ = 0;
};

}  // namespace omnigraph

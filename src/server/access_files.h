#pragma once

#include <deque>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "server/file_watch.h"
#include "server/service.h"

namespace omnigraph {

// Keeps a server's tokens, issuers, `--policy` and certificate in step with their files. Each is
// taken up by itself and without a request to a store, so a revocation waits for no repair of
// anything else. One that cannot be used is logged, and the old one stays. For one thread.
class AccessFiles {
 public:
  // To be made before the server first reads the files, so that no change falls between.
  explicit AccessFiles(Service& service);

  // Takes up those that have changed, and has the issuers' keys fetched when that is due.
  void poll();
  // Takes up all, changed or not, each as soon as it is whole.
  void reload();

 private:
  using Use = std::function<Status(std::span<const std::string> contents)>;
  struct Source {
    Source(std::vector<std::string> paths, Environment& clock, Microseconds writer_patience)
        : watch(std::move(paths), clock, writer_patience) {}

    FileWatch watch;
    std::string_view name;
    std::string_view refusal_event;
    Use use;
  };

  void add(std::string_view name, std::string_view refusal_event, std::vector<std::string> paths,
           Microseconds writer_patience, Use use);
  void take_up(const Source& source, const FileWatch::Contents& contents);

  Service& service_;
  std::deque<Source> sources_;
};

}  // namespace omnigraph

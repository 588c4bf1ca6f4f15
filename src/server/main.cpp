#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <functional>
#include <memory>
#include <semaphore>
#include <thread>
#include <tuple>
#include <utility>

#include <fmt/core.h>

#include "api/errors.h"
#include "base/exceptions.h"
#include "base/memory_budget.h"
#include "server/access_files.h"
#include "server/routes.h"
#include "storage/local/descriptor_pool.h"

namespace omnigraph {
namespace {

// Blocked before any thread starts, so that only the main one, which waits for them, gets them.
sigset_t block_signals() {
  std::signal(SIGPIPE, SIG_IGN);
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

// Connections may take three quarters of the descriptors; the graphs' files need the rest.
size_t connections_that_fit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit raised{limit.rlim_max, limit.rlim_max};
  return (::setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised : limit).rlim_cur / 4 * 3;
}

constexpr auto kPollInterval = std::chrono::milliseconds(500);

// A change that runs out of memory may be one that takes a right away, so it is not dropped.
void take_up_changes(bool must_reload, const std::function<void(bool must_reload)>& look) {
  const auto attempt = [&] {
    look(must_reload);
    return Status();
  };
  for (; !catching(attempt); must_reload = true) std::this_thread::sleep_for(kPollInterval);
}

// On a thread of its own, since a store that stalls must delay neither a revocation nor the answer
// to SIGTERM.
[[noreturn]] void keep_deployed(Service& service, std::atomic<bool>& is_reload_wanted) {
  Deployer& deployer = service.deployer;
  const std::function<bool()> may_rest = [&] {
    return !is_reload_wanted && service.admission.requests() == 0 && deployer.may_rest();
  };
  const std::function<Status()> look = [&] {
    Status looked;
    take_up_changes(is_reload_wanted.exchange(false), [&](bool must_reload) {
      if (must_reload) deployer.reload();
      looked = deployer.poll();
    });
    return looked;
  };
  while (true) service.revision_watch.take_turn(may_rest, look);
}

[[noreturn]] void keep_access_current(Service& service, std::unique_ptr<AccessFiles> files) {
  std::atomic<bool> is_reload_wanted = false;
  std::thread(keep_deployed, std::ref(service), std::ref(is_reload_wanted)).detach();
  sigset_t hang_up;
  sigemptyset(&hang_up);
  sigaddset(&hang_up, SIGHUP);
  constexpr timespec kPatience{.tv_nsec = std::chrono::nanoseconds(kPollInterval).count()};
  while (true) {
    const bool was_asked = ::sigtimedwait(&hang_up, nullptr, &kPatience) == SIGHUP;
    take_up_changes(was_asked,
                    [&](bool must_reload) { must_reload ? files->reload() : files->poll(); });
    if (was_asked) is_reload_wanted = true;
  }
}

// False if time ran out, or a second signal came, with requests still being served.
bool drain(Service& service, const sigset_t& signals) {
  service.log.write(LogLevel::kInfo, "draining");
  service.is_draining = true;
  service.http.drain();
  const Microseconds deadline = service.environment->steady_time() + service.options.drain_timeout;
  constexpr timespec kCheckInterval{.tv_nsec = 10'000'000};
  do {
    if (::sigtimedwait(&signals, nullptr, &kCheckInterval) > 0) break;
    if (service.http.open_connections() == 0 && service.admission.requests() == 0) return true;
  } while (service.environment->steady_time() < deadline);
  return service.admission.requests() == 0;
}

// A busy server folds only twice a second. The tail that it left would be read, entry by entry, by
// every process that opens the graph next. A store that stalls must not hold up the exit.
void finish_folds(Service& service) {
  constexpr auto kFoldPatience = std::chrono::seconds(1);
  const auto finished = std::make_shared<std::binary_semaphore>(0);
  const auto finish = [finished, deployment = service.deployer.current()] {
    for (const auto& [id, served] : deployment->graphs) {
      std::ignore = served.database->graph().finish_maintenance();
    }
    finished->release();
  };
  if (service.environment->threads().spawn(finish)) {
    std::ignore = finished->try_acquire_for(kFoldPatience);
  }
}

// Nothing needs closing: a graph is whole after a kill at any moment.
[[noreturn]] void leave(Service& service, const Status& outcome) {
  if (outcome) {
    service.log.write(LogLevel::kInfo, "stopped");
  } else {
    service.log.write(LogLevel::kError, "failed",
                      Json::object({{"reason", reason_name(outcome.error().reason())},
                                    {"error", outcome.error().message()}}));
  }
  service.log.flush();
  std::_Exit(outcome ? 0 : exit_code(outcome.error().reason()));
}

Status serve(Service& service, sigset_t signals) {
  auto files = std::make_unique<AccessFiles>(service);
  OG_TRY(service.deployer.start());
  OG_TRY(service.fleet.start());
  const std::string address = OG_TRY(service.http.start(
      [&](std::shared_ptr<Exchange> exchange) { route_request(service, std::move(exchange)); }));
  service.log.write(LogLevel::kInfo, "listening", Json::object({{"address", address}}));
  std::printf("OMNIGRAPH_LISTEN_ADDR=%s\n", address.c_str());
  std::fflush(stdout);

  std::thread(keep_access_current, std::ref(service), std::move(files)).detach();
  sigdelset(&signals, SIGHUP);
  int received = 0;
  ::sigwait(&signals, &received);
  if (!drain(service, signals)) {
    return fail(Reason::kInternal, "stopped with {} requests unfinished",
                service.admission.requests());
  }
  finish_folds(service);
  return {};
}

Status run_server(int count, const char* const* arguments) {
  std::optional<ServerOptions> options = OG_TRY(parse_server_options(count, arguments));
  if (!options) return {};
  options->http.max_connections = std::min(options->http.max_connections, connections_that_fit());
  set_memory_budget(options->max_memory_bytes);
  DatabaseOptions database_options = OG_TRY(DatabaseOptions::from_variables(system_environment()));
  database_options.graph.background_maintenance = true;
  const sigset_t signals = block_signals();
  const auto idle_file_closer = DescriptorPool::of_process()->keep_closing_idle();
  Service service(std::move(*options), std::move(database_options));
  leave(service, serve(service, signals));
}

}  // namespace
}  // namespace omnigraph

int main(int count, char** arguments) {
  const omnigraph::Status outcome = omnigraph::run_server(count, arguments);
  if (outcome) return 0;
  fmt::print(stderr, "error: {}\nAdd --help for the usage and an example.\n",
             outcome.error().message());
  return omnigraph::exit_code(outcome.error().reason());
}

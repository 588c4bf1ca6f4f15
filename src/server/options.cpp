#include "server/options.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <functional>
#include <string_view>

#include <CLI/CLI.hpp>

#include "api/field.h"
#include "api/version.h"
#include "base/strings.h"
#include "base/thread_pool.h"
#include "base/variables.h"
#include "deploy/definition.h"
#include "server/memory.h"
#include "text/yaml_checks.h"

namespace omnigraph {
namespace {

// Declares flags whose values are read as the command line of `omnigraph` reads them.
class ServerFlags {
 public:
  explicit ServerFlags(CLI::App& app) : app_(app) {}

  CLI::Option* text(const char* flag, const char* kind, const char* help, std::string& into) {
    return add(flag, kind, help, [&into](const std::string& value) -> Status {
      if (value.empty()) return fail(Reason::kUsage, "the value is empty");
      into = value;
      return {};
    });
  }
  CLI::Option* amount(const char* flag, const char* kind, const char* help, size_t& into) {
    return add(flag, kind, help, [&into](const std::string& value) -> Status {
      into = OG_TRY(read_bytes_value(value));
      return above_zero(into);
    });
  }
  CLI::Option* time(const char* flag, const char* help, Microseconds& into) {
    return add(flag, "TIME", help, [&into](const std::string& value) -> Status {
      into = OG_TRY(read_duration_value(value));
      return above_zero(into.count());
    });
  }

 private:
  static Status above_zero(uint64_t value) {
    return value > 0 ? Status() : fail(Reason::kUsage, "the value must be above zero");
  }

  CLI::Option* add(const char* flag, const char* kind, const char* help,
                   std::function<Status(const std::string&)> take) {
    const auto call = [flag, take = std::move(take)](const CLI::results_t& values) {
      const Status taken = take(values.front());
      if (!taken) throw CLI::ValidationError(flag, taken.error().message());
      return true;
    };
    return app_.add_option(flag, CLI::callback_t(call), help)->type_name(kind);
  }

  CLI::App& app_;
};

void declare_sources(CLI::App& app, ServerOptions& options) {
  ServerFlags flags(app);
  CLI::Option* store = flags.text(
      "--store", "URI", "Serve one graph: a path, or a file:// or s3:// URI.", options.store);
  flags.text("--graph-id", "ID", "Serve it under /graphs/ID (default).", options.graph_id)
      ->needs(store);
  flags.text("--queries", "DIR", "Offer the queries of these .gq files by name.", options.queries)
      ->needs(store);
  flags.text("--policy", "FILE", "Who may do what.", options.policy_file)->needs(store);
  flags
      .text("--cluster", "DIR|URI", "Serve what 'omnigraph cluster apply' has applied.",
            options.cluster)
      ->excludes(store);
  app.add_flag("--require-all-graphs", options.requires_all_graphs,
               "Do not start unless every graph of the cluster can be served.")
      ->envname("OMNIGRAPH_REQUIRE_ALL_GRAPHS");
  app.add_flag("--allow-reads-without-policy", options.allows_reads_without_policy,
               "Let every token read the cluster's graphs that have no policy.")
      ->envname("OMNIGRAPH_ALLOW_READS_WITHOUT_POLICY");
}

void declare_network(CLI::App& app, ServerOptions& options) {
  ServerFlags flags(app);
  ListenOptions& listen = options.http.listen;
  flags.text("--bind", "HOST:PORT", "Listen here (127.0.0.1:8080). Port 0 is any free one.",
             listen.address);
  CLI::Option* certificate =
      flags.text("--tls-cert", "FILE", "Serve HTTPS with this PEM chain.", listen.certificate_file);
  certificate->needs(flags.text("--tls-key", "FILE", "The certificate's PEM key.", listen.key_file)
                         ->needs(certificate));
  app.add_flag("--unauthenticated", options.is_open,
               "Without tokens, allow everything to everyone.")
      ->envname("OMNIGRAPH_UNAUTHENTICATED");
  app.add_option("--allow-host", options.allowed_hosts,
                 "A DNS name under which a server without tokens answers.")
      ->type_name("NAME");
  flags.text("--oidc-identity-trust", "FILE", "Accept the tokens of these identity providers.",
             options.trust_file);
  app.add_option("--allow-origin", options.allowed_origins,
                 "The origin of a web page that may call /mcp with a token.")
      ->type_name("URL");
}

void declare_peers(CLI::App& app, ServerOptions& options) {
  ServerFlags flags(app);
  flags.text("--peer-bind", "HOST:PORT",
             "Listen here for other servers of the bucket (the host of --bind, any free port).",
             options.peer_bind);
  flags
      .text("--peer-address", "HOST[:PORT]",
            "Where they reach this server, if it cannot tell that itself.", options.peer_address)
      ->envname("OMNIGRAPH_PEER_ADDRESS");
  flags.time("--peer-timeout", "How long one of them may be silent about a write (800ms).",
             options.peer_timeout);
  app.add_flag("--no-peers", options.has_no_peers, "Pass no writes to them, and take none.");
}

void declare_limits(CLI::App& app, ServerOptions& options) {
  ServerFlags flags(app);
  flags.time("--timeout", "The time that one query may take (30s).", options.query_timeout);
  flags.amount("--memory-limit", "SIZE", "The memory that one query may use (2GiB).",
               options.query_memory_bytes);
  flags.amount("--max-connections", "N", "Open connections (10000).", options.http.max_connections);
  flags.amount("--max-requests", "N", "Requests being served at once (4096).",
               options.max_requests);
  flags
      .amount("--max-writes-per-actor", "N", "One actor's writes at once (no limit).",
              options.max_writes_per_actor)
      ->envname("OMNIGRAPH_PER_ACTOR_INFLIGHT_MAX");
  flags.amount("--max-buffered", "SIZE", "JSON bodies and unsent replies held at once (512MiB).",
               options.max_buffered_bytes);
  flags.amount("--max-memory", "SIZE", "Memory for caches and all queries together (3/4 of all).",
               options.max_memory_bytes);
  flags.time("--client-timeout", "How long a client may stall (60s).", options.http.client_timeout);
  flags.time("--drain-timeout", "How long to wait for requests after SIGTERM (25s).",
             options.drain_timeout);
  flags.amount("--threads", "N", "Threads that serve connections (one a core).",
               options.http.threads);
}

Status check_peer_options(const ServerOptions& options) {
  if (!options.peer_bind.empty() && !HostAndPort::parse(options.peer_bind)) {
    return fail(Reason::kUsage, "--peer-bind takes HOST:PORT, not {}",
                in_quotes(options.peer_bind));
  }
  if (options.peer_address.empty() || with_port(options.peer_address, 1)) return {};
  return fail(Reason::kUsage, "--peer-address takes HOST or HOST:PORT, not {}",
              in_quotes(options.peer_address));
}

Status check_sign_in_options(const ServerOptions& options) {
  for (const std::string& origin : options.allowed_origins) {
    if (origin.contains("://") && !origin.contains('*')) continue;
    return fail(Reason::kUsage,
                "--allow-origin takes one origin, as https://app.example.com, not {}",
                in_quotes(origin));
  }
  if (options.trust_file.empty()) return {};
  if (!options.store.empty() && options.policy_file.empty()) {
    return fail(
        Reason::kUsage,
        "--oidc-identity-trust needs --policy, or all who can sign in could read the graph");
  }
  if (options.store.empty() && options.allows_reads_without_policy) {
    return fail(Reason::kUsage,
                "--oidc-identity-trust does not go with --allow-reads-without-policy, since all "
                "who can sign in could read such graphs; give each a policy");
  }
  return {};
}

}  // namespace

Result<std::optional<ServerOptions>> parse_server_options(int count, const char* const* arguments) {
  ServerOptions options{.http = {.threads = worker_count()},
                        .max_memory_bytes = usable_memory_bytes() / 4 * 3};
  std::string log_level = "info";
  CLI::App app("Serves graphs over HTTP.", "omnigraph-server");
  declare_sources(app, options);
  declare_network(app, options);
  declare_peers(app, options);
  declare_limits(app, options);
  ServerFlags(app).text("--log-level", "LEVEL", "info (every request), warning or error.",
                        log_level);
  app.set_version_flag("--version", fmt::format("omnigraph-server {}", release_version()));
  app.footer(
      "Tokens come from OMNIGRAPH_SERVER_BEARER_TOKENS_FILE, _TOKENS_JSON or _TOKEN,\n"
      "and from the issuers of --oidc-identity-trust.\n\n"
      "Example:\n  omnigraph-server --store tasks.omni --unauthenticated");
  try {
    app.parse(count, arguments);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& problem) {
    return fail(Reason::kUsage, "{}", problem.what());
  }

  if (options.store.empty() && options.cluster.empty()) {
    options.cluster = process_variable("OMNIGRAPH_CLUSTER");
    if (options.cluster.empty()) return fail(Reason::kUsage, "give --store GRAPH or --cluster DIR");
  }
  constexpr std::array<std::string_view, 3> kLevels = {"info", "warning", "error"};
  const Result<size_t> level = choose_word(log_level, "log level", kLevels);
  if (!level) return fail(Reason::kUsage, "{}", level.error().message());
  options.log_level = static_cast<LogLevel>(*level);
  if (const Status valid = check_graph_id(options.graph_id); !valid) {
    return fail(Reason::kUsage, "{}", valid.error().message());
  }
  OG_TRY(check_peer_options(options));
  OG_TRY(check_sign_in_options(options));
  options.http.threads = std::min<size_t>(options.http.threads, 1024);
  return options;
}

}  // namespace omnigraph

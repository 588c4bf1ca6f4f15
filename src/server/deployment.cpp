#include "server/deployment.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "api/remote.h"
#include "base/strings.h"
#include "base/variables.h"
#include "text/text_input.h"
#include "text/yaml_checks.h"

namespace omnigraph {
namespace {

std::vector<std::string> served_blob_bases(const GraphDefinition& definition) {
  std::vector<std::string> bases;
  for (const Json& entry : items_of(definition.external_blobs["allow"])) {
    if (entry["scope"] == Json("server_safe")) bases.push_back(plain(entry["base"]));
  }
  return bases;
}

constexpr auto kDeployRetryPause = std::chrono::seconds(5);

Result<std::shared_ptr<const Policy>> cluster_policy(const ClusterDefinition& cluster,
                                                     std::string_view scope) {
  const PolicyDefinition* policy = cluster.policy_for(scope);
  if (policy == nullptr) return nullptr;
  return Policy::parse(policy->file.text, policy->file.name);
}

Result<EmbeddingSettings> provider_settings(const ClusterDefinition& cluster,
                                            const std::string& name) {
  const auto found = cluster.providers.find(name);
  if (found == cluster.providers.end()) {
    return fail(Reason::kInvalidInput, "unknown embedding provider {}", in_quotes(name));
  }
  ProviderChoice choice = found->second;
  if (choice.api_key.empty()) return embedding_settings(std::move(choice));
  const std::string key = process_variable(choice.api_key);
  if (trim(key).empty()) {
    return fail(Reason::kInvalidInput, "the embedding provider {} needs the variable {}",
                in_quotes(name), choice.api_key);
  }
  choice.api_key = trim(key);
  return embedding_settings(std::move(choice));
}

// Reading it again would not help.
bool is_unreadable_revision(const Error& error) {
  return error.reason() == Reason::kCorrupt || error.reason() == Reason::kUnsupportedFormat;
}

Failure policy_without_tokens() {
  return fail(Reason::kInvalidInput,
              "a policy needs bearer tokens, since it speaks of their actors; set "
              "OMNIGRAPH_SERVER_BEARER_TOKENS_JSON or OMNIGRAPH_SERVER_BEARER_TOKENS_FILE");
}

void set_store_policy(Deployment& deployment, const std::shared_ptr<const Policy>& policy) {
  deployment.server_policy = policy;
  for (auto& [id, graph] : deployment.graphs) graph.policy = policy;
}

}  // namespace

Result<const ServedGraph*> Deployment::find(std::string_view id) const {
  if (id.empty() || id == kOnlyGraph) {
    if (graphs.size() == 1) return &graphs.begin()->second;
    return fail(Reason::kNotFound, "the server has {} graphs; choose one with --graph",
                graphs.size());
  }
  const auto found = graphs.find(id);
  if (found == graphs.end()) return fail(Reason::kNotFound, "graph {} not found", in_quotes(id));
  return &found->second;
}

Result<Visibility> Deployment::allow(std::string_view id, const Actor& actor,
                                     const Access& access) const {
  const Policy* policy = id.empty() ? server_policy.get() : OG_TRY(find(id))->policy.get();
  Visibility visibility = OG_TRY(authorize(policy, actor, access));
  const auto newer = newer_policies.find(id);
  if (newer == newer_policies.end()) return visibility;
  return visibility.within(OG_TRY(authorize(newer->second.get(), actor, access)));
}

Result<Visibility> Deployment::allow_still(const Deployment& earlier, std::string_view id,
                                           const Actor& actor, const Access& access) const {
  Visibility now = OG_TRY(allow(id, actor, access));
  if (&earlier == this) return now;
  if (earlier.allow(id, actor, access).value_or(Visibility()).fingerprint() == now.fingerprint()) {
    return now;
  }
  return denial(make_error(Reason::kForbidden,
                           "the types and properties that actor {} may use have changed since the "
                           "request began; make it again",
                           in_quotes(actor.name)),
                access);
}

uint64_t Deployment::narrowing_fingerprint(std::string_view id) const {
  const auto of = [](const std::shared_ptr<const Policy>& policy) {
    return policy ? policy->narrowing_fingerprint() : 0;
  };
  const auto served = graphs.find(id);
  const auto newer = newer_policies.find(id);
  return (served != graphs.end() ? of(served->second.policy) : 0) +
         (newer != newer_policies.end() ? 2 * of(newer->second) : 0);
}

Deployer::Deployer(const ServerOptions& options, DatabaseOptions database_options, ServerLog& log)
    : options_(options), database_options_(std::move(database_options)), log_(log) {}

Status Deployer::start() {
  if (!options_.cluster.empty()) {
    ledger_ = OG_TRY(ClusterLedger::open(options_.cluster, database_options_.graph.environment));
  }
  BearerTokens tokens = OG_TRY(BearerTokens::from_environment());
  if (const std::string& path = options_.trust_file; !path.empty()) {
    const std::string text = OG_TRY(read_text_file(path, kMaxSourceBytes));
    tokens.issuers = issuers_of(OG_TRY(IdentityTrust::parse(text, path)), nullptr);
    OG_TRY(tokens.check_actors());
  }
  return deploy(std::move(tokens));
}

std::shared_ptr<const Issuers> Deployer::issuers_of(IdentityTrust trust, const Issuers* before) {
  const auto report = [&log = log_](const std::string& issuer, const Result<size_t>& key_count) {
    if (key_count) {
      log.write(LogLevel::kInfo, "issuer_keys",
                Json::object({{"issuer", issuer}, {"keys", *key_count}}));
    } else {
      log.write(LogLevel::kError, "issuer_unavailable",
                Json::object({{"issuer", issuer}, {"error", key_count.error().message()}}));
    }
  };
  return std::make_shared<Issuers>(std::move(trust), before, database_options_.graph.environment,
                                   report);
}

Status Deployer::poll() {
  std::erase_if(open_graphs_, [](const auto& entry) { return entry.second.use_count() == 1; });
  if (!ledger_) return {};
  Status learnt = learn_of_revisions();
  if (retry_at_ && database_options_.graph.environment->steady_time() >= *retry_at_) reload();
  return learnt;
}

// One by one, since the latest may be damaged, and one before it may have taken a right away.
Status Deployer::learn_of_revisions() {
  while (true) {
    const Result<ClusterRevision> next = ledger_->read(newest_seen_ + 1);
    if (!next && next.error().reason() == Reason::kNotFound) return {};
    if (!next && !is_unreadable_revision(next.error())) return Failure(next.error());
    if (next && !current()->tokens.empty()) enforce_newer_policies(next->definition);
    ++newest_seen_;
    retry_at_ = Microseconds::min();
  }
}

void Deployer::reload() {
  const Status deployed = deploy(current()->tokens);
  if (deployed) return;
  retry_at_ = database_options_.graph.environment->steady_time() + kDeployRetryPause;
  log_.write(LogLevel::kError, "deployment_refused",
             Json::object({{"error", deployed.error().message()},
                           {"serving_revision", current()->revision}}));
}

std::shared_ptr<const Deployment> Deployer::current() const {
  const std::lock_guard lock(mutex_);
  return current_;
}

void Deployer::replace_tokens(BearerTokens tokens) {
  amend([&](Deployment& next) {
    tokens.issuers = next.tokens.issuers;
    next.tokens = std::move(tokens);
  });
}

void Deployer::replace_trust(IdentityTrust trust) {
  const auto issuers = issuers_of(std::move(trust), current()->tokens.issuers.get());
  amend([&](Deployment& next) { next.tokens.issuers = issuers; });
}

void Deployer::replace_policy(const std::shared_ptr<const Policy>& policy) {
  amend([&](Deployment& next) { set_store_policy(next, policy); });
  warn_of_names_in_policies();
}

// A wrong name in a rule denies more than was meant, which is safe but hard to find.
void Deployer::warn_of_names_in_policies() {
  const std::shared_ptr<const Deployment> deployment = current();
  for (const auto& [id, graph] : deployment->graphs) {
    if (!graph.policy) continue;
    for (const std::string& warning : graph.policy->warnings()) {
      log_.write(LogLevel::kWarning, "policy_warning",
                 Json::object({{"graph", id}, {"warning", warning}}));
    }
    if (!graph.policy->narrows()) continue;
    const Result<BranchStatePtr> head = graph.database->graph().known_head("main");
    if (!head) continue;
    for (const PolicyRule& rule : graph.policy->rules()) {
      for (const std::string& warning :
           rule.warnings((*head)->snapshot.shared_schema(), graph.database->stored_queries())) {
        log_.write(LogLevel::kWarning, "policy_warning",
                   Json::object({{"graph", id}, {"rule", rule.id}, {"warning", warning}}));
      }
    }
  }
}

void Deployer::amend(const std::function<void(Deployment&)>& change) {
  const std::lock_guard lock(mutex_);
  auto next = std::make_shared<Deployment>(*current_);
  change(*next);
  current_ = std::move(next);
}

void Deployer::publish(std::shared_ptr<Deployment> next) {
  const std::lock_guard lock(mutex_);
  // These may have been replaced while the graphs were being opened.
  if (current_) next->tokens = current_->tokens;
  if (current_ && !ledger_) set_store_policy(*next, current_->server_policy);
  current_ = std::move(next);
}

Status Deployer::deploy(BearerTokens tokens) {
  retry_at_.reset();
  auto next = std::make_shared<Deployment>();
  next->tokens = std::move(tokens);
  if (next->tokens.empty() && !options_.is_open) {
    return fail(Reason::kInvalidInput,
                "there are no bearer tokens: set OMNIGRAPH_SERVER_BEARER_TOKEN, pass "
                "--oidc-identity-trust, or pass "
                "--unauthenticated to allow everything to everyone who can connect");
  }
  OG_TRY(ledger_ ? add_cluster(*next) : add_store(*next));

  // The handles outlive deployments, so they change only once nothing can refuse this one.
  for (const auto& [id, graph] : next->graphs) {
    graph.database->graph().restrict_external_blobs(graph.blob_bases);
  }
  Json::Array ids;
  for (const auto& [id, graph] : next->graphs) ids.emplace_back(id);
  publish(next);
  warn_of_names_in_policies();
  log_.write(LogLevel::kInfo, "deployed",
             Json::object({{"revision", next->revision},
                           {"graphs", std::move(ids)},
                           {"authenticated", !next->tokens.empty()}}));
  return {};
}

Status Deployer::add_store(Deployment& next) {
  if (!options_.policy_file.empty() && !current()) {
    if (next.tokens.empty()) return policy_without_tokens();
    const std::string text = OG_TRY(read_text_file(options_.policy_file, kMaxSourceBytes));
    next.server_policy = OG_TRY(Policy::parse(text, options_.policy_file));
  }
  DatabaseOptions options = database_options_;
  if (!options_.queries.empty()) {
    options.stored_queries = OG_TRY(StoredQueries::read(options_.queries));
  }
  ServedGraph graph = OG_TRY(open_graph(options_.graph_id, options_.store, std::move(options)));
  graph.policy = next.server_policy;
  next.graphs.emplace(options_.graph_id, std::move(graph));
  return {};
}

Status Deployer::add_cluster(Deployment& next) {
  const ClusterRevision revision = OG_TRY(ledger_->applied());
  const ClusterDefinition& cluster = revision.definition;
  newest_seen_ = next.revision = revision.number;
  if (next.tokens.empty() && !cluster.policies.empty()) return policy_without_tokens();
  const std::shared_ptr<const Deployment> before = current();
  if (before && !next.tokens.empty()) enforce_newer_policies(cluster);
  next.server_policy = OG_TRY(cluster_policy(cluster, kClusterScope));

  for (const auto& [id, definition] : cluster.graphs) {
    Result<ServedGraph> graph = located("graph " + in_quotes(id), cluster_graph(cluster, id));
    if (graph) {
      if (next.tokens.empty()) graph->policy = nullptr;
      if (graph->policy == Policy::missing()) {
        log_.write(LogLevel::kWarning, "graph_without_policy", Json::object({{"graph", id}}));
      }
      next.graphs.emplace(id, std::move(*graph));
      continue;
    }
    // A graph that is not being served can wait for its repair without holding back the others.
    if (options_.requires_all_graphs || (before && before->graphs.contains(id))) OG_TRY(graph);
    ++next.graphs_left_out;
    log_.write(LogLevel::kError, "graph_left_out",
               Json::object({{"graph", id}, {"error", graph.error().message()}}));
    retry_at_ = database_options_.graph.environment->steady_time() + kDeployRetryPause;
  }
  if (before || !next.graphs.empty()) return {};
  return fail(Reason::kInvalidInput, "the cluster has no graph that can be served");
}

void Deployer::enforce_newer_policies(const ClusterDefinition& cluster) {
  decltype(Deployment::newer_policies) policies;
  if (const auto policy = cluster_policy(cluster, kClusterScope)) policies[""] = *policy;
  const std::shared_ptr<const Deployment> served = current();
  for (const auto& [id, graph] : served->graphs) {
    if (const auto policy = graph_policy(cluster, id)) policies[id] = *policy;
  }
  amend([&](Deployment& next) { next.newer_policies = std::move(policies); });
}

Result<std::shared_ptr<const Policy>> Deployer::graph_policy(const ClusterDefinition& cluster,
                                                             const std::string& id) const {
  std::shared_ptr<const Policy> policy = OG_TRY(cluster_policy(cluster, id));
  if (policy || (options_.allows_reads_without_policy && cluster.graphs.contains(id)))
    return policy;
  return Policy::missing();
}

Result<ServedGraph> Deployer::cluster_graph(const ClusterDefinition& cluster,
                                            const std::string& id) {
  const GraphDefinition& definition = cluster.graphs.at(id);
  DatabaseOptions options = database_options_;
  options.stored_queries = OG_TRY(stored_queries_of(definition));
  if (!definition.embedding_provider.empty()) {
    options.embeddings = OG_TRY(provider_settings(cluster, definition.embedding_provider));
  }
  ServedGraph graph = OG_TRY(open_graph(id, ledger_->graph_uri(id), std::move(options)));
  graph.policy = OG_TRY(graph_policy(cluster, id));
  graph.blob_bases = served_blob_bases(definition);
  return graph;
}

Result<ServedGraph> Deployer::open_graph(const std::string& id, const std::string& location,
                                         DatabaseOptions options) {
  ServedGraph served{.id = id, .location = location};
  // The place may hold another graph by now, to whose log the old handle must not append.
  const auto found = OG_TRY(Database::open(location, options));
  const std::string key = found->graph().id().text() + location;
  served.database = std::make_shared<Database>(
      open_graphs_.try_emplace(key, found->shared_graph()).first->second, std::move(options));
  const BranchStatePtr head = OG_TRY(served.database->graph().head("main"));
  if (const StoredQueries* queries = served.database->stored_queries()) {
    OG_TRY(queries->check(head->snapshot.shared_schema()));
  }

  const std::shared_ptr<const Deployment> before = current();
  served.workers =
      before && before->graphs.contains(id)
          ? before->graphs.at(id).workers
          : std::make_shared<GraphWorkers>(database_options_.graph.environment->threads());
  return served;
}

}  // namespace omnigraph

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/json.h"

namespace omnigraph {

// $OMNIGRAPH_HOME, or ~/.omnigraph. Empty if neither is known.
std::string config_directory();
std::string with_home_expanded(const std::string& path);

// What a profile, or the defaults, address.
struct ConfiguredScope {
  std::string kind = "none";  // or "server", "cluster", "store"
  std::string target;         // a name of the configuration, a URL or a URI
  std::string default_graph;
};

// One person's config.yaml. An absent file is an empty one.
class OperatorConfig {
 public:
  static Result<OperatorConfig> load();

  // The section's mapping, or null.
  const Json& section(std::string_view name) const { return document_[name]; }
  std::vector<std::string> names_in(std::string_view section_name) const;
  // About keys that this version does not know, and ignores.
  const std::vector<std::string>& warnings() const { return warnings_; }

  // Of the profile, or of the defaults if its name is empty.
  Result<ConfiguredScope> scope(std::string_view profile) const;
  // A server's URL or a cluster's root, or else the target itself if it is an address.
  std::optional<std::string> endpoint(const ConfiguredScope& scope) const;
  // The server whose URL is the longest that `url` lies under.
  std::optional<std::string> server_at(std::string_view url) const;

 private:
  Status check(const std::string& path);

  Json document_;
  std::vector<std::string> warnings_;
};

bool is_http_url(std::string_view address);

}  // namespace omnigraph

#include "cli/config.h"

#include <algorithm>

#include <unistd.h>

#include "api/field.h"
#include "base/limits.h"
#include "base/strings.h"
#include "base/variables.h"
#include "text/text_input.h"
#include "text/yaml.h"

namespace omnigraph {
namespace {

struct ConfigSection {
  std::string_view name;
  bool has_named_entries;
  std::string_view keys;
  std::string_view required_keys;
};

constexpr ConfigSection kConfigSections[] = {
    {"operator", false, "actor"},
    {"defaults", false,
     "output table_max_column_width table_cell_layout server store default_graph"},
    {"servers", true, "url ca_file auth", "url"},
    {"clusters", true, "root", "root"},
    {"profiles", true, "server cluster store default_graph"},
    {"aliases", true, "server graph query args params format", "server query"},
};

Status check_config_value(const std::string& key, const Json& value) {
  Field field{.type = FieldType::kString};
  if (key == "output" || key == "format") field.choices = {"json", "table", "jsonl", "csv", "kv"};
  if (key == "table_cell_layout") field.choices = {"truncate", "wrap"};
  if (key == "table_max_column_width") field.type = FieldType::kCount;
  if (key == "args") field.type = FieldType::kStrings;
  if (key == "params" || key == "auth") field.type = FieldType::kObject;
  // YAML reads a name such as 2026 as a number.
  const bool is_name = field.type == FieldType::kString && value.as_number();
  return value.is_null() ? Status() : check_value(field, is_name ? Json(value.text()) : value);
}

Status check_config_entry(const ConfigSection& section, const std::string& place, const Json& entry,
                          std::vector<std::string>& unknown) {
  if (entry.as_object() == nullptr)
    return fail(Reason::kInvalidInput, "{} must be a mapping", place);
  const std::vector<std::string_view> keys = split(section.keys, ' ');
  for (const auto& [key, value] : *entry.as_object()) {
    if (std::ranges::count(keys, key) == 0) {
      unknown.push_back(place + '.' + key);
    } else if (const Status checked = check_config_value(key, value); !checked) {
      return Failure(checked.error().within(place + '.' + key));
    }
  }
  for (const std::string_view key : split(section.required_keys, ' ')) {
    if (!key.empty() && entry[key].is_null()) {
      return fail(Reason::kInvalidInput, "{} needs '{}'", place, key);
    }
  }
  return {};
}

Status check_config_sections(const Json::Object& sections, std::vector<std::string>& unknown) {
  for (const auto& [name, contents] : sections) {
    const auto* section = std::ranges::find(kConfigSections, name, &ConfigSection::name);
    if (section == std::end(kConfigSections)) {
      unknown.push_back(name);
    } else if (section->has_named_entries && contents.as_object() != nullptr) {
      for (const auto& [entry_name, entry] : *contents.as_object()) {
        OG_TRY(check_config_entry(*section, name + '.' + entry_name, entry, unknown));
      }
    } else if (!contents.is_null()) {
      OG_TRY(check_config_entry(*section, name, contents, unknown));
    }
  }
  return {};
}

}  // namespace

std::string with_home_expanded(const std::string& path) {
  return path == "~" || path.starts_with("~/") ? process_variable("HOME") + path.substr(1) : path;
}

std::string config_directory() {
  const std::string chosen = process_variable("OMNIGRAPH_HOME");
  if (!chosen.empty()) return with_home_expanded(chosen);
  const std::string home = process_variable("HOME");
  return home.empty() ? "" : home + "/.omnigraph";
}

bool is_http_url(std::string_view address) {
  const std::string start = ascii_lower(address.substr(0, 8));
  return start.starts_with("http://") || start.starts_with("https://");
}

Result<OperatorConfig> OperatorConfig::load() {
  OperatorConfig config;
  const std::string directory = config_directory();
  const std::string path = directory + "/config.yaml";
  if (directory.empty() || ::access(path.c_str(), F_OK) != 0) return config;
  const std::string text = OG_TRY(read_text_file(path, kMaxSourceBytes));
  config.document_ = OG_TRY(parse_yaml(text, path));
  OG_TRY(config.check(path));
  return config;
}

Status OperatorConfig::check(const std::string& path) {
  if (document_.is_null()) return {};
  if (document_.as_object() == nullptr)
    return fail(Reason::kInvalidInput, "{} must be a mapping", path);
  std::vector<std::string> unknown;
  const Status checked = check_config_sections(*document_.as_object(), unknown);
  if (!checked) return Failure(checked.error().within(path));
  for (const std::string& key : unknown) {
    warnings_.push_back(fmt::format("{}: the unknown key {} is ignored", path, in_quotes(key)));
  }
  return {};
}

std::vector<std::string> OperatorConfig::names_in(std::string_view section_name) const {
  std::vector<std::string> names;
  if (const Json::Object* entries = section(section_name).as_object()) {
    for (const auto& [name, entry] : *entries) names.push_back(name);
  }
  std::ranges::sort(names);
  return names;
}

Result<ConfiguredScope> OperatorConfig::scope(std::string_view profile) const {
  const Json& entry = profile.empty() ? section("defaults") : section("profiles")[profile];
  if (!profile.empty() && entry.is_null()) {
    return fail(Reason::kUsage, "unknown profile {}{}", in_quotes(profile),
                did_you_mean(profile, names_in("profiles")));
  }
  ConfiguredScope scope{.default_graph = plain(entry["default_graph"])};
  size_t bound = 0;
  for (const char* kind : {"server", "cluster", "store"}) {
    if (entry[kind].is_null()) continue;
    ++bound;
    scope.kind = kind;
    scope.target = with_home_expanded(plain(entry[kind]));
  }
  if (bound == 1 || (bound == 0 && profile.empty())) return scope;
  return fail(Reason::kInvalidInput, "{} must set exactly one of server, cluster and store",
              profile.empty() ? "the configuration's defaults" : "profile " + in_quotes(profile));
}

std::optional<std::string> OperatorConfig::endpoint(const ConfiguredScope& scope) const {
  if (scope.kind == "none") return std::nullopt;
  if (scope.kind == "store") return scope.target;
  if (scope.kind == "cluster") {
    const Json& root = section("clusters")[scope.target]["root"];
    return root.is_null() ? scope.target : with_home_expanded(plain(root));
  }
  const Json& url = section("servers")[scope.target]["url"];
  if (!url.is_null()) return plain(url);
  return is_http_url(scope.target) ? std::optional(scope.target) : std::nullopt;
}

std::optional<std::string> OperatorConfig::server_at(std::string_view url) const {
  const std::string wanted = std::string(url) + '/';
  std::optional<std::string> best;
  size_t longest = 0;
  for (const std::string& name : names_in("servers")) {
    std::string base = plain(section("servers")[name]["url"]);
    if (!base.ends_with('/')) base += '/';
    if (wanted.starts_with(base) && base.size() > longest) {
      best = name;
      longest = base.size();
    }
  }
  return best;
}

}  // namespace omnigraph

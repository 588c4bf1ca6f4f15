#include "lang/ir/settings.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/strings.h"

namespace omnigraph {
namespace {

struct SettingDefinition {
  std::string_view name;
  std::string_view default_value;
  std::string_view choices;  // separated by spaces; empty for a number
  uint64_t minimum = 1;
  bool is_per_process = false;
};

constexpr std::array kSettingDefinitions = std::to_array<SettingDefinition>({
    {"engine", "v2", "v1 v2"},
    {"rrf_plan", "auto", "auto force_prefilter force_postfilter", 0, true},
    {"merge_lineage", "on", "off on verify"},
    {"change_lineage", "on", "off on verify"},
    {"ann_nprobes", "auto", "", 0},
    {"exact_search", "false", "false true"},
    {"stage_write_concurrency", "8", "", 1, true},
    {"traversal_work_limit", "unlimited", ""},
    {"query_memory_bytes", "2147483648", ""},
    {"write_max_bytes", "unlimited", ""},
    {"load_source_max_bytes", "unlimited", ""},
    {"history_release_bytes", "unlimited", ""},
});

Failure refuse_setting(const std::string& problem) {
  return Failure(
      Error(Reason::kInvalidQuery, problem)
          .with("diagnostic",
                Json::object({{"code", "Q003"}, {"expected", problem}, {"stage", "settings"}})));
}

std::string_view setting_source_name(SettingSource source) {
  constexpr std::array<std::string_view, 4> kNames = {"default", "env", "request", "file"};
  return kNames[std::to_underlying(source)];
}

}  // namespace

std::vector<std::string> Settings::names() {
  std::vector<std::string> all;
  for (const SettingDefinition& setting : kSettingDefinitions) all.emplace_back(setting.name);
  return all;
}

Status Settings::set(std::string_view name, std::string_view value, SettingSource source) {
  const auto setting = std::ranges::find(kSettingDefinitions, name, &SettingDefinition::name);
  if (setting == kSettingDefinitions.end()) {
    return refuse_setting(
        fmt::format("unknown setting {}{}", in_quotes(name), did_you_mean(name, names())));
  }
  if (setting->is_per_process && source == SettingSource::kRequest) {
    return refuse_setting(fmt::format("`{}` is a process setting; a request cannot set it", name));
  }
  if (setting->choices.empty()) {
    const std::optional<uint64_t> number = parse_integer<uint64_t>(value);
    if (!number || *number < setting->minimum) {
      return refuse_setting(fmt::format("`{}` takes an integer of at least {}, not {}", name,
                                        setting->minimum, in_quotes(value)));
    }
  } else if (std::ranges::count(split(setting->choices, ' '), value) == 0) {
    return refuse_setting(
        fmt::format("`{}` takes one of `{}`, not {}", name, setting->choices, in_quotes(value)));
  }
  entries_.push_back({std::string(name), std::string(value), source});
  return {};
}

void Settings::apply(const std::vector<SettingChange>& changes) {
  for (const SettingChange& change : changes) {
    std::erase_if(entries_, [&](const Entry& entry) {
      return entry.source == SettingSource::kFile &&
             (change.name == "all" || entry.name == change.name);
    });
    if (change.value) entries_.push_back({change.name, *change.value, SettingSource::kFile});
  }
}

const Settings::Entry* Settings::latest(std::string_view name) const {
  const auto found = std::ranges::find(entries_.rbegin(), entries_.rend(), name, &Entry::name);
  return found == entries_.rend() ? nullptr : &*found;
}

std::optional<uint64_t> Settings::number(std::string_view name) const {
  const Entry* entry = latest(name);
  return entry == nullptr ? std::nullopt : parse_integer<uint64_t>(entry->value);
}

bool Settings::flag(std::string_view name) const {
  const Entry* entry = latest(name);
  return entry != nullptr && entry->value == "true";
}

std::vector<SettingRow> Settings::show(std::string_view name) const {
  std::vector<SettingRow> rows;
  for (const SettingDefinition& setting : kSettingDefinitions) {
    if (name != "all" && name != setting.name) continue;
    const Entry* entry = latest(setting.name);
    const SettingSource source = entry == nullptr ? SettingSource::kDefault : entry->source;
    rows.push_back({.name = std::string(setting.name),
                    .value = entry == nullptr ? std::string(setting.default_value) : entry->value,
                    .default_value = std::string(setting.default_value),
                    .source = std::string(setting_source_name(source)),
                    .scope = setting.is_per_process ? "process" : "request"});
  }
  return rows;
}

}  // namespace omnigraph

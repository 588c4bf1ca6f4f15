#include "storage/s3/profile.h"

#include <utility>

#include "base/file.h"
#include "base/limits.h"
#include "base/text.h"

namespace omnigraph {
namespace {

// Empty if there is no such file, or if one that nobody named is out of reach, as is usual for a
// container that runs under another user than its HOME's.
Result<std::string> read_profile_file(const Variables& variables, std::string_view variable,
                                      std::string_view name) {
  const auto home = variables.text("HOME");
  auto path = variables.text(variable);
  if (!path) {
    if (!home) return std::string();
    return read_file(fmt::format("{}/.aws/{}", *home, name), kMaxSourceBytes).value_or("");
  }
  if (home && path->starts_with("~/")) path->replace(0, 1, *home);
  auto text = read_file(*path, kMaxSourceBytes);
  if (!text && text.error().reason() == Reason::kNotFound) return std::string();
  return text;
}

std::string_view profile_name_of(std::string_view section_line) {
  const std::string_view title = trim(section_line.substr(1, section_line.find(']') - 1));
  const bool prefixed = title.starts_with("profile ") || title.starts_with("profile\t");
  return prefixed ? trim(title.substr(8)) : title;
}

std::string_view without_trailing_comment(std::string_view value) {
  for (const std::string_view start : {" #", "\t#", " ;", "\t;"}) {
    value = value.substr(0, value.find(start));
  }
  return trim(value);
}

// Adds the settings of the profile `name`, and says whether the text has it.
bool parse_profile(std::string_view text, std::string_view name, Variables::Map& settings) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  bool found = false;
  bool inside = false;
  // A setting with no value, such as "s3 =", heads a group of more deeply indented ones.
  size_t group_indent = std::string_view::npos;
  for (const std::string_view raw : split(text, '\n')) {
    const std::string_view line = trim(raw);
    if (line.empty() || line.starts_with('#') || line.starts_with(';')) continue;
    const size_t indent = raw.find_first_not_of(" \t");
    if (indent > group_indent) continue;
    group_indent = std::string_view::npos;
    if (line.starts_with('[')) {
      inside = profile_name_of(line) == name;
      found = found || inside;
    } else if (const size_t equals = line.find('='); inside && equals != std::string_view::npos) {
      const std::string_view value = without_trailing_comment(line.substr(equals + 1));
      if (value.empty()) group_indent = indent;
      settings[ascii_lower(trim(line.substr(0, equals)))] = value;
    }
  }
  return found;
}

}  // namespace

Result<AwsProfile> read_aws_profile(const Variables& variables) {
  const std::string name = variables.text("AWS_PROFILE").value_or("default");
  const std::string config = OG_TRY(read_profile_file(variables, "AWS_CONFIG_FILE", "config"));
  const std::string credentials =
      OG_TRY(read_profile_file(variables, "AWS_SHARED_CREDENTIALS_FILE", "credentials"));
  Variables::Map settings;
  const bool in_config = parse_profile(config, name, settings);
  const bool in_credentials = parse_profile(credentials, name, settings);
  if (!in_config && !in_credentials && name != "default") {
    return fail(Reason::kInvalidInput,
                "AWS_PROFILE names {}, which is in neither the AWS config file nor the credentials "
                "file",
                in_quotes(name));
  }
  return AwsProfile{name, Variables(std::move(settings))};
}

}  // namespace omnigraph

#include "cli/commands.h"

#include <algorithm>

namespace omnigraph {
namespace {

bool applies_to(std::string_view general, const Operation& operation) {
  const bool on_graph = operation.scope == Scope::kGraph || operation.scope == Scope::kLocation;
  if (general == "store" || general == "uri" || general == "stats") return on_graph;
  if (general == "graph" || general == "cluster") return operation.scope == Scope::kGraph;
  if (general == "server" || general == "target" || general == "profile") {
    return operation.scope != Scope::kNone;
  }
  if (general == "as") return on_graph || operation.writes;
  if (general == "out") return !operation.output_media_type.empty() && !operation.endless;
  if (general == "rejects") return operation.find_field("rejects") != nullptr;
  if (general == "charset") {
    return std::ranges::any_of(operation.fields,
                               [](const Field& field) { return !field.file_flag.empty(); });
  }
  if (general == "jsonl") return operation.output_media_type == "application/x-ndjson";
  return true;
}

const std::vector<Operation>& kept_own_commands() {
  static const std::vector<Operation> own = own_commands();
  return own;
}

}  // namespace

const std::vector<const Operation*>& commands() {
  static const std::vector<const Operation*> all = [] {
    std::vector<const Operation*> listed;
    for (const Operation& operation : operations()) {
      if (!operation.command.empty()) listed.push_back(&operation);
    }
    for (const Operation& operation : kept_own_commands()) listed.push_back(&operation);
    return listed;
  }();
  return all;
}

const Operation* find_command(std::string_view words) {
  const auto is_named = [&](const Operation& operation) {
    return !operation.command.empty() &&
           (operation.command == words || std::ranges::count(operation.command_aliases, words) > 0);
  };
  // Not through commands(), which makes the whole table.
  for (const Operation& operation : operations()) {
    if (is_named(operation)) return &operation;
  }
  const auto own = std::ranges::find_if(kept_own_commands(), is_named);
  return own == kept_own_commands().end() ? nullptr : &*own;
}

std::vector<std::string> next_words(std::string_view words) {
  const std::string prefix = words.empty() ? "" : std::string(words) + ' ';
  std::vector<std::string> found;
  for (const Operation* operation : commands()) {
    if (!operation->command.starts_with(prefix)) continue;
    const std::string_view rest = operation->command.substr(prefix.size());
    const std::string_view word = rest.substr(0, rest.find(' '));
    if (std::ranges::count(found, word) == 0) found.emplace_back(word);
  }
  return found;
}

const std::vector<Field>& general_fields() {
  constexpr FieldType kBool = FieldType::kBool;
  static const std::vector<Field> fields = {
      {.name = "store",
       .help = "The graph: a path, a file:// URI or an s3:// URI.",
       .value_name = "URI"},
      {.name = "server",
       .help = "A server, by URL or by its name in the configuration.",
       .value_name = "URL"},
      {.name = "graph",
       .help = "The graph on a server or in a cluster that has several.",
       .value_name = "ID"},
      {.name = "target", .help = "A store or a server, whichever this is.", .value_name = "URI"},
      {.name = "uri", .help = "The same as --store.", .value_name = "URI"},
      {.name = "cluster", .help = "A cluster whose graph to open directly.", .value_name = "DIR"},
      {.name = "profile", .help = "A profile of the configuration.", .value_name = "NAME"},
      {.name = "as",
       .help = "The actor to record. A server takes it from the token instead.",
       .value_name = "ACTOR"},
      {.name = "out", .help = "Write to this file, once all is there.", .value_name = "FILE"},
      {.name = "rejects",
       .help = "Load the good rows, and write the others to this file, each with its reason.",
       .value_name = "FILE"},
      {.name = "charset",
       .help = "The encoding of the files given, if it is not UTF-8 and has no byte-order mark.",
       .value_name = "NAME"},
      {.name = "json", .type = kBool, .help = "Print one JSON document, errors included."},
      {.name = "jsonl", .type = kBool, .help = "Print JSON lines, as this command always does."},
      {.name = "format",
       .help = "How to print the result.",
       .choices = {"json", "table", "jsonl", "csv", "kv"}},
      {.name = "stats", .type = kBool, .help = "Print the storage requests used, on stderr."},
      {.name = "yes",
       .type = kBool,
       .help = "Agree to destroy data in a graph that is not local.",
       .letter = 'y'},
      {.name = "quiet", .type = kBool, .help = "Print no notices or progress.", .letter = 'q'},
      {.name = "help", .type = kBool, .help = "Print this help.", .letter = 'h'},
  };
  return fields;
}

std::vector<Flag> flags_of(const Operation& operation) {
  std::vector<Flag> flags;
  if (operation.input) flags.push_back({std::string(operation.input->name), Flag::Role::kInput});
  for (const Field& field : operation.fields) {
    if (!field.file_flag.empty()) {
      flags.push_back({std::string(field.file_flag), Flag::Role::kFieldFile, &field});
    }
    if (std::string name = flag_name(field); !name.empty()) {
      flags.push_back({std::move(name), Flag::Role::kField, &field, field.letter});
    }
  }
  for (const Field& field : general_fields()) {
    if (!applies_to(field.name, operation)) continue;
    if (std::ranges::count(flags, field.name, &Flag::name) > 0) continue;
    flags.push_back({std::string(field.name), Flag::Role::kGeneral, &field, field.letter});
  }
  return flags;
}

std::vector<const Field*> positionals_of(const Operation& operation) {
  std::vector<const Field*> fields;
  for (const Field& field : operation.fields) {
    if (field.positional) fields.push_back(&field);
  }
  return fields;
}

bool takes_graph_positional(const Operation& operation) {
  return (operation.scope == Scope::kGraph || operation.scope == Scope::kLocation) &&
         positionals_of(operation).empty();
}

}  // namespace omnigraph

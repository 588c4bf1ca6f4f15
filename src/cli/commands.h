#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "api/operation.h"

namespace omnigraph {

// Every operation that has a command: the table's, then the command line's own.
const std::vector<const Operation*>& commands();
// By its words or an alias of them: "branch list", "read".
const Operation* find_command(std::string_view words);
// The words that can follow `words`, which may be empty.
std::vector<std::string> next_words(std::string_view words);

// One flag of one command.
struct Flag {
  enum class Role : uint8_t {
    kField,      // gives the operation's field
    kFieldFile,  // names a file that holds it
    kInput,      // names the operation's input
    kGeneral,    // is about the command line itself: where the graph is, how to print
  };

  std::string name;
  Role role = Role::kField;
  const Field* field = nullptr;  // none for kInput
  char letter = 0;

  bool takes_value() const { return field == nullptr || field->type != FieldType::kBool; }
};

// The command's own flags, then the general ones that apply to it.
std::vector<Flag> flags_of(const Operation& operation);
const std::vector<Field>& general_fields();
std::vector<const Field*> positionals_of(const Operation& operation);
// Whether the graph may be given as a last positional.
bool takes_graph_positional(const Operation& operation);

// Defined in own_commands.cpp. `alias`, `mcp` and `shell` have no handler: Program runs them.
std::vector<Operation> own_commands();

}  // namespace omnigraph

#include <cstdlib>

#include "cli/program.h"
#include "cli/terminal.h"

int main(int argument_count, char** arguments) {
  omnigraph::prepare_standard_streams();
  omnigraph::Program program(omnigraph::system_environment());
  // Everything is durable and printed by now, so no time goes into freeing caches.
  std::_Exit(program.run({arguments + 1, arguments + argument_count}));
}

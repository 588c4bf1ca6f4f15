#include "api/version.h"

namespace omnigraph {

std::string_view release_version() { return OMNIGRAPH_VERSION; }

uint32_t stored_format_version() { return 1; }

}  // namespace omnigraph

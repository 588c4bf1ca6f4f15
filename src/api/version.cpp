#include "api/version.h"

#include "log/format.h"

namespace omnigraph {

std::string_view release_version() { return OMNIGRAPH_VERSION; }

uint32_t stored_format_version() { return kFormatVersion; }

}  // namespace omnigraph

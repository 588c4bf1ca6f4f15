#pragma once

#include <string>

#include "base/error.h"

namespace omnigraph {

// The error's message, with what its details add for a person: conflicts, and the next step.
std::string error_for_people(const Error& error);

}  // namespace omnigraph

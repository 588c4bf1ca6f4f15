#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace omnigraph::simulation {

// Runs the processes, faults and requests that `seed` stands for, and returns the first invariant
// that broke. With `traces` it prints every answer.
std::optional<std::string> run_seed(uint64_t seed, bool traces, bool has_streams = false);

}  // namespace omnigraph::simulation

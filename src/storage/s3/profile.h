#pragma once

#include <string>

#include "base/error.h"
#include "base/variables.h"

namespace omnigraph {

struct AwsProfile {
  std::string name;
  Variables settings;  // by lower-case name
};

// The profile AWS_PROFILE, or "default", from the shared config and credentials files; the latter
// wins. It is an error if AWS_PROFILE names one that neither file has.
Result<AwsProfile> read_aws_profile(const Variables& variables);

}  // namespace omnigraph

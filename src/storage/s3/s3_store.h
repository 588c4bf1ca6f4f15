#pragma once

#include <memory>

#include "base/environment.h"
#include "base/variables.h"
#include "storage/object_store.h"
#include "storage/s3/settings.h"

namespace omnigraph {

// A prefix of a bucket, with neither probe nor cache: open_store() adds those. `variables` say
// where credentials come from. Writers must not outlive the store.
std::shared_ptr<ObjectStore> open_s3_store(S3Settings settings, Variables variables,
                                           std::shared_ptr<Environment> environment);

}  // namespace omnigraph

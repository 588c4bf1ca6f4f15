#pragma once

#include <memory>

#include "base/environment.h"
#include "log/disk.h"
#include "log/log.h"
#include "storage/object_store.h"

namespace omnigraph {

// A log in files that are appended to under a lock, with one sync a record. It counts its work in
// the stats of `store`.
std::unique_ptr<Log> open_file_log(std::shared_ptr<Disk> disk, std::shared_ptr<ObjectStore> store,
                                   std::shared_ptr<Environment> environment,
                                   const LogIdentity& identity);

}  // namespace omnigraph

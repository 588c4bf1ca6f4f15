#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "storage/object_store.h"

// Which external URIs this process lets a write store in a graph. None is ever fetched, but a
// server redirects its readers to them. A process that sets no restriction stores any: its user has
// the storage itself.
namespace omnigraph {

// From now on admits only URIs below one of `bases`, on every handle of the graph in `store`.
void restrict_external_blobs(const ObjectStore& store, std::vector<std::string> bases);

// kInvalidInput unless the URI may be written.
Status admit_external_blob(const ObjectStore& store, std::string_view uri);

}  // namespace omnigraph

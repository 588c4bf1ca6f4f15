#pragma once

#include <map>
#include <string>
#include <utility>

#include "base/error.h"
#include "base/hash.h"
#include "base/io.h"
#include "branch/graph.h"
#include "branch/pin.h"

namespace omnigraph {

// Large Blobs that are stored in a replica, and wait for the commits that will name them.
class CarriedBlobs {
 public:
  CarriedBlobs(Graph& graph, LoadPin pin) : graph_(graph), pin_(std::move(pin)) {}

  Status receive(ByteSource& content, const std::string& etag);
  // The reference for a listed_blob() that is too large to be inline. Null if it has not come.
  Value find(const Value& listed) const;

 private:
  Graph& graph_;
  LoadPin pin_;
  std::map<Sha256, Value> by_digest_;
};

}  // namespace omnigraph

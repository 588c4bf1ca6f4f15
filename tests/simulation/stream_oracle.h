#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "simulation/oracle.h"

namespace omnigraph::simulation {

// Every client streams the same few chains to main, as a producer and its restarted copies would.
// Write n of a chain follows write n - 1, and sets the length of the chain's row to n.
class StreamOracle {
 public:
  static constexpr std::string_view kType = "\nnode Chain { name: String @key\n length: U64 }";
  static constexpr size_t kChains = 2;

  // The last write of the chain that anyone has been told is durable.
  uint64_t acknowledged(size_t chain) const { return chains_[chain].acknowledged; }
  std::string lines(size_t chain, uint64_t first, uint64_t count);

  // `before` is acknowledged() when the request began.
  void saw_acknowledgements(Oracle& oracle, size_t chain, uint64_t before, uint64_t first,
                            std::string_view text);
  Status check_row(Oracle& oracle, size_t chain, uint64_t before, const Snapshot& snapshot) const;

 private:
  struct Write {
    std::string token_and_commit;
    bool was_durable = false;
  };
  struct Chain {
    uint64_t sent = 0;
    uint64_t acknowledged = 0;
    std::map<uint64_t, Write> writes;
  };

  std::array<Chain, kChains> chains_;
};

}  // namespace omnigraph::simulation

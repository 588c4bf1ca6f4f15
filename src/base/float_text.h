#pragma once

#include <cstdint>
#include <string>

namespace omnigraph {

enum class FloatStyle : uint8_t {
  kJson,   // 3.0, 1e20; an exponent from 1e16 up and below 1e-5
  kGq2,    // 3.0, 1.0e20; an exponent from 1e10 up and below 1e-5
  kPlain,  // 3, 100000000000000000000; either zero is 0
};

// Appends the fewest digits that read back as `value` at its own width. `value` must be finite.
void write_float(std::string& out, double value, FloatStyle style);
void write_float(std::string& out, float value, FloatStyle style);

}  // namespace omnigraph

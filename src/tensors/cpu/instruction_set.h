#pragma once

#include <string>

namespace verso::cpu {

struct InstructionSet {
  std::string name;
  bool bfloat16 = false;      ///< Products in bfloat16 work, perhaps by emulation.
  bool fastBfloat16 = false;  ///< They have instructions of their own,
  bool pairProducts = false;  ///< which are AVX-512's dot products of pairs, and not AMX's tiles.
  bool byteProducts = false;  ///< AVX-512's dot products of four bytes.
};

/// The best set that the processor has, or the one named in VERSO_CPU_ISA. The first call applies the choice to our
/// vector kernels and to oneDNN, for the life of the process.
const InstructionSet& instructionSet();

}  // namespace verso::cpu

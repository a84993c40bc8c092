#include "tensors/cpu/instruction_set.h"

#include <hwy/targets.h>

#include <cstdlib>
#include <oneapi/dnnl/dnnl.hpp>

#include "common/error.h"

namespace verso::cpu {
namespace {

struct Choice {
  const char* name;
  int64_t target;
  dnnl::cpu_isa products;
};

constexpr Choice kChoices[] = {{"avx512", HWY_AVX3, dnnl::cpu_isa::avx512_core_bf16},
                               {"avx2", HWY_AVX2, dnnl::cpu_isa::avx2},
                               {"neon", HWY_NEON, dnnl::cpu_isa{}},
                               {"portable", HWY_SCALAR | HWY_EMU128, dnnl::cpu_isa::sse41}};

bool available(const Choice& choice) {
  return (hwy::SupportedTargets() & choice.target) != 0;
}

void limitTo(const std::string& wanted) {
  std::string names;
  for (const Choice& choice : kChoices) {
    if (!available(choice)) continue;
    if (choice.name == wanted) {
      hwy::DisableTargets((choice.target & -choice.target) - 1);  // Better targets have lower bits.
      dnnl::set_max_cpu_isa(choice.products);
      return;
    }
    names += fmt::format("{}{}", names.empty() ? "" : ", ", choice.name);
  }
  throw UsageError("VERSO_CPU_ISA is '{}', but this processor has only: {}", wanted, names);
}

InstructionSet choose() {
  if (const char* wanted = std::getenv("VERSO_CPU_ISA"); wanted != nullptr && *wanted != '\0') limitTo(wanted);

  // oneDNN numbers a set by the bits of all the sets that it includes.
  const auto includes = [have = static_cast<unsigned>(dnnl::get_effective_cpu_isa())](dnnl::cpu_isa isa) {
    return (have & static_cast<unsigned>(isa)) == static_cast<unsigned>(isa);
  };
  InstructionSet chosen{"portable", includes(dnnl::cpu_isa::avx512_core), includes(dnnl::cpu_isa::avx512_core_bf16)};
  chosen.byteProducts = includes(dnnl::cpu_isa::avx512_core_vnni);
  chosen.pairProducts = available(kChoices[0]) && chosen.fastBfloat16 && !includes(dnnl::cpu_isa::avx512_core_amx);
  for (const Choice& choice : kChoices) {
    if (!available(choice)) continue;
    chosen.name = choice.name;
    break;
  }
  return chosen;
}

}  // namespace

const InstructionSet& instructionSet() {
  static const InstructionSet chosen = choose();
  return chosen;
}

}  // namespace verso::cpu

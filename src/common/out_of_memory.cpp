#include "common/out_of_memory.h"

#include <sys/resource.h>

namespace verso {

std::string outOfMemoryMessage() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return std::string("out of memory: more than ")
      .append(std::to_string(usage.ru_maxrss >> 10))
      .append(" MB were needed; use a smaller model, batch or corpus");
}

}  // namespace verso

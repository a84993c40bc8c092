#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tensors/backend.h"
#include "tensors/collectives.h"

namespace verso::gpu {

/// 0 without a driver, or in a build without CUDA.
int deviceCount();

std::unique_ptr<Backend> openDevice(int index);

/// The card's UUID, which is the same in every process, whichever cards each can see.
std::string deviceIdentity(int index);

// Both connections take back ends from openDevice, which must outlive them; result i belongs to devices[i]. `start`
// waits until all ranks of the process have called it, and one rank's `abort` ends the transfers of them all. What is
// downloaded after an abort is undefined, so call `checkHealth` between downloading a result and trusting it.

/// Bytes that name a new job. One process makes them, and all pass them to connectWithNccl.
std::string newNcclId();

/// Each process calls this once, for its ranks from `firstRank` on, and it returns when all have. Every rank needs a
/// card of its own. Tensors of a group that lie end to end on one rank must do so on all.
std::vector<std::unique_ptr<Collectives>> connectWithNccl(std::span<Backend* const> devices, int firstRank, int ranks,
                                                          const std::string& id);

/// For a job of one process. Back ends may share a card, and sums are taken in the order of the ranks.
std::vector<std::unique_ptr<Collectives>> connectWithCopies(std::span<Backend* const> devices);

}  // namespace verso::gpu

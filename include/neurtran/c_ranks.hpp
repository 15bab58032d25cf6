/// Lets a program that holds a network by its handle give it a `Communicator` of C++.
#pragma once

#include <memory>

#include "neurtran/neurtran.h"
#include "neurtran/training.hpp"

namespace neurtran {

/// `neurtran_network_decompose` or, without `own`, `neurtran_network_distribute`.
NEURTRAN_API neurtran_status join_ranks(neurtran_network network, const std::shared_ptr<Communicator>& ranks,
                                        const neurtran_subdomain* own) noexcept;

}  // namespace neurtran

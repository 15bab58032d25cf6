#pragma once

#include <string>
#include <vector>

#include "neurtran/outline.hpp"

namespace neurtran::cli {

struct FortranUse {
  std::vector<std::string> declarations;  ///< For each input, and then each output.
  std::string call;  ///< The statements that predict. Each line after the first is indented by two blanks.
};

/// How a Fortran program declares the arrays of a network, and predicts.
FortranUse fortran_use(const Outline& outline);

}  // namespace neurtran::cli

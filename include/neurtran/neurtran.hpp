// The whole C++ API.
#pragma once

#include "neurtran/cells.hpp"
#include "neurtran/description.hpp"
#include "neurtran/devices.hpp"
#include "neurtran/error.hpp"
#include "neurtran/expressions.hpp"
#include "neurtran/files.hpp"
#include "neurtran/layer_graph.hpp"
#include "neurtran/layers.hpp"
#include "neurtran/network.hpp"
#include "neurtran/optimizers.hpp"
#include "neurtran/outline.hpp"
#include "neurtran/pooling.hpp"
#include "neurtran/settings.hpp"
#include "neurtran/training.hpp"
#include "neurtran/view.hpp"

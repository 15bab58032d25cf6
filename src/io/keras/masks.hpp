// Keras's masks. Here each is a tensor of the reals 0 and 1, with the axes of its owner but the last.
#pragma once

#include "io/keras/emitter.hpp"

namespace neurtran::io::keras {

/// 1 where `x` is not zero, and else 0.
Tensor truth_in(const Call& call, Tensor x);

/// The result of a comparison node, such as "Less", as reals.
Tensor compared(const Call& call, std::string op_type, Tensor a, Tensor b);
Tensor negated(const Call& call, Tensor mask);

/// Either may be absent.
Tensor both(const Call& call, Tensor a, Tensor b);

/// `x` where its `mask`, which lacks the last axis, is 1; and else `other`.
Tensor where_kept(const Call& call, Tensor mask, Tensor x, Tensor other);

/// Takes the masks that a call states out of its inputs, and gives them to the tensors that they are for.
void attach_stated_masks(Call& call);

/// Gives the `results` of a layer the mask that Keras gives them, unless the layer's rule has seen to that.
void propagate_mask(const Call& call, Tensors& results);

/// Since Keras 3.4, a product, a maximum or a minimum leaves out the inputs that are masked. Nothing if the `call` is
/// not such a case.
std::optional<Tensor> merged_under_masks(const Call& call, const std::string& op_type);

std::span<const Rule> mask_rules();

}  // namespace neurtran::io::keras

#include "io/keras/parameters.hpp"

#include <algorithm>

#include "base/attributes.hpp"
#include "io/files.hpp"

namespace neurtran::io::keras {

Parameters::Parameters(const Call& call, std::string_view signature) : call_(call) {
  if (call.invocation == nullptr) bad_file("it can only be a part of a functional model");
  for (std::size_t start = 0; start < signature.size(); start += given_.back().names.size() + 1)
    given_.push_back({signature.substr(start, signature.find(' ', start) - start), {}, {}});
  auto input = call.inputs.begin();
  for (const Argument& argument : call.invocation->arguments) {
    Given* const given = !argument.keyword.empty()           ? find(argument.keyword)
                         : argument.position < given_.size() ? &given_[argument.position]
                                                             : nullptr;
    if (given == nullptr && argument.keyword.empty()) unsupported("it has too many arguments");
    if (given == nullptr) unsupported("it is called with the argument ", Quoted{argument.keyword});
    if (argument.is_among_constants) unsupported("it is called with a list of both tensors and constants");
    if (argument.tensor) {
      given->tensors.push_back(*input++);
    } else {
      given->constant = argument.constant;
    }
  }
  std::vector<Json> constants = call.invocation->options;
  if (call.node.is_operation()) std::ranges::copy(call.node.config.members(), std::back_inserter(constants));
  for (const Json& constant : constants) {
    const bool is_idle = constant.is_null() || (constant.is_flag() && !constant.flag_or(false));
    if (Given* const given = find(constant.key())) {
      given->constant = given->constant.otherwise(constant);
    } else if (!is_idle && !is_one_of(constant.key(), {"name", "function", "trainable", "dtype", "training"})) {
      unsupported("it is called with the argument ", Quoted{constant.key()});
    }
  }
}

Parameters::Given* Parameters::find(std::string_view keyword) {
  const auto found =
      std::ranges::find_if(given_, [&](const Given& one) { return is_listed_in(one.names, keyword, '|'); });
  return found == given_.end() ? nullptr : &*found;
}

const Parameters::Given& Parameters::at(std::string_view name) const {
  const auto found =
      std::ranges::find(given_, name, [](const Given& one) { return one.names.substr(0, one.names.find('|')); });
  if (found == given_.end()) fail(Status::internal_error, "a signature lacks the parameter ", name);
  return *found;
}

Json Parameters::operator[](std::string_view name) const {
  if (!at(name).tensors.empty()) unsupported("its argument ", Quoted{name}, " must be a constant");
  return unwrapped(at(name).constant);
}

bool Parameters::has(std::string_view name) const { return !at(name).tensors.empty() || !at(name).constant.is_null(); }

Tensor Parameters::tensor(std::string_view name) const {
  const Given& given = at(name);
  if (!has(name)) unsupported("it lacks the argument ", Quoted{name});
  if (given.tensors.size() > 1) bad_file("its argument ", Quoted{name}, " must be one tensor");
  return given.tensors.empty() ? call_.constant(array_of(given.constant)) : given.tensors[0];
}

Tensors Parameters::tensors(std::string_view name) const {
  if (at(name).tensors.empty()) unsupported("its argument ", Quoted{name}, " must hold tensors");
  return at(name).tensors;
}

}  // namespace neurtran::io::keras

#include "nn/script/object.hpp"

#include <array>

namespace neurtran::script {
namespace {

template <class T>
const T& content_of(const Object& object, std::string_view wanted) {
  if (object.is<Unknown>()) throw NotKnown();
  if (!object.is<T>()) invalid("it needs ", wanted, ", but got ", object.kind());
  return std::get<T>(object);
}

}  // namespace

const Number& Object::number() const { return content_of<Number>(*this, "a number"); }
std::string_view Object::text() const { return content_of<std::string_view>(*this, "a text"); }
Tensor& Object::tensor() const { return *content_of<Tensor*>(*this, "a tensor"); }
List& Object::list() const { return *content_of<List*>(*this, "a list"); }
Dictionary& Object::dictionary() const { return *content_of<Dictionary*>(*this, "a dictionary or a module"); }

std::string_view Object::kind() const {
  return std::array{"None",         "a number",   "a text",   "a tensor",        "a list",
                    "a dictionary", "a function", "no value", "an unknown value"}[index()];
}

}  // namespace neurtran::script

#include "runtime/mirror.hpp"

namespace neurtran {

Mirror::Mirror(const Mirror& other)
    : array_(other.current_ == on_device ? Array(other.type(), span_of(other.extents())) : other.array_) {
  if (other.current_ == on_host) return;
  Device& device = *other.copy_.device();
  copy_.reserve(device, other.copy_.size());
  current_ = on_device;
  device.transfer(other.view(&device), change(&device));
}

Mirror::Mirror(Mirror&& other) noexcept
    : array_(std::move(other.array_)), copy_(std::move(other.copy_)), current_(other.current_.load()) {}

Mirror& Mirror::operator=(Mirror other) noexcept {
  array_ = std::move(other.array_);
  copy_ = std::move(other.copy_);
  current_ = other.current_.load();
  return *this;
}

void Mirror::update(Device* device) const {
  Device& owner = device != nullptr ? *device : *copy_.device();
  const Device::Lock lock(owner);
  if (current_ == on_both) return;
  const View here = array_.view();
  const View there = owner.here(View(copy_.reserve(owner, reach_of(here).end), here.type(), here.extents()));
  device != nullptr ? owner.transfer(here, there) : owner.transfer(there, here);
  current_ = on_both;
}

ConstView Mirror::view(Device* device) const {
  const ConstView values(data(device), type(), span_of(extents()));
  return device == nullptr ? values : device->here(values);
}

View Mirror::change(Device* device) {
  const View values = writable(view(device));
  current_ = device == nullptr ? on_host : on_device;
  return values;
}

}  // namespace neurtran

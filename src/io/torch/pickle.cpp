#include "io/torch/pickle.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "io/files.hpp"

namespace neurtran::io::torch {
namespace {

using script::Type;

struct TypeName {
  std::string_view storage;
  std::string_view dtype;
  Type type;
};

constexpr auto type_names = std::to_array<TypeName>({
    {"torch.ByteStorage", "torch.uint8", Type::uint8},
    {"torch.storage.UntypedStorage", "torch.uint8", Type::uint8},
    {"torch.CharStorage", "torch.int8", Type::int8},
    {"torch.ShortStorage", "torch.int16", Type::int16},
    {"torch.IntStorage", "torch.int32", Type::int32},
    {"torch.LongStorage", "torch.int64", Type::int64},
    {"torch.HalfStorage", "torch.float16", Type::float16},
    {"torch.FloatStorage", "torch.float32", Type::float32},
    {"torch.DoubleStorage", "torch.float64", Type::float64},
    {"torch.ComplexHalfStorage", "torch.complex32", Type::complex32},
    {"torch.ComplexFloatStorage", "torch.complex64", Type::complex64},
    {"torch.ComplexDoubleStorage", "torch.complex128", Type::complex128},
    {"torch.BoolStorage", "torch.bool", Type::boolean},
    {"torch.BFloat16Storage", "torch.bfloat16", Type::bfloat16},
});

std::optional<Type> type_named(std::string_view name) {
  const auto* const found =
      std::ranges::find_if(type_names, [&](const TypeName& one) { return one.storage == name || one.dtype == name; });
  return found == type_names.end() ? std::nullopt : std::optional(found->type);
}

/// What a call of a known name stands for.
enum class Constructor : std::uint8_t { tensor, parameter, subclass, first_argument, dictionary, complex, opaque };

constexpr auto constructors = std::to_array<std::pair<std::string_view, Constructor>>({
    {"torch._utils._rebuild_tensor", Constructor::tensor},
    {"torch._utils._rebuild_tensor_v2", Constructor::tensor},
    {"torch._utils._rebuild_tensor_v3", Constructor::tensor},
    {"torch._utils._rebuild_parameter", Constructor::parameter},
    {"torch._utils._rebuild_parameter_with_state", Constructor::parameter},
    {"torch._tensor._rebuild_from_type_v2", Constructor::subclass},
    {"torch.jit._pickle.build_boollist", Constructor::first_argument},
    {"torch.jit._pickle.build_doublelist", Constructor::first_argument},
    {"torch.jit._pickle.build_intlist", Constructor::first_argument},
    {"torch.jit._pickle.build_tensorlist", Constructor::first_argument},
    {"torch.jit._pickle.restore_type_tag", Constructor::first_argument},
    {"torch.Size", Constructor::first_argument},
    {"torch.device", Constructor::first_argument},
    {"collections.OrderedDict", Constructor::dictionary},
    {"collections.defaultdict", Constructor::dictionary},
    {"builtins.complex", Constructor::complex},
    // Training runs keep these beside their weights.
    {"torch.Tensor", Constructor::opaque},
    {"torch.torch_version.TorchVersion", Constructor::opaque},
    {"collections.Counter", Constructor::opaque},
    {"argparse.Namespace", Constructor::opaque},
    {"builtins.dict", Constructor::opaque},
    {"builtins.list", Constructor::opaque},
    {"builtins.set", Constructor::opaque},
    {"builtins.bytes", Constructor::opaque},
    {"datetime.datetime", Constructor::opaque},
    {"pathlib.PosixPath", Constructor::opaque},
    {"pathlib._local.PosixPath", Constructor::opaque},
    {"_codecs.encode", Constructor::opaque},
    {"numpy.dtype", Constructor::opaque},
    {"numpy.ndarray", Constructor::opaque},
    {"numpy.core.multiarray.scalar", Constructor::opaque},
    {"numpy.core.multiarray._reconstruct", Constructor::opaque},
    {"numpy._core.multiarray.scalar", Constructor::opaque},
    {"numpy._core.multiarray._reconstruct", Constructor::opaque},
});

std::optional<Constructor> constructor_named(std::string_view name) {
  const auto* const found = std::ranges::find(constructors, name, &std::pair<std::string_view, Constructor>::first);
  return found == constructors.end() ? std::nullopt : std::optional(found->second);
}

bool is_script_class(std::string_view name) { return name.starts_with("__torch__."); }

[[noreturn]] void damaged_pickle(std::string_view what) { bad_file("its pickle is damaged: ", what); }

const Pickled& of_kind(const std::vector<const Pickled*>& items, std::size_t place, Pickled::Kind kind) {
  if (place >= items.size() || items[place]->kind != kind) damaged_pickle("a constructor has a wrong argument");
  return *items[place];
}

std::vector<std::int64_t> axis_numbers(const Pickled& tuple) {
  if (tuple.items.size() > max_rank)
    unsupported("an array can have at most ", max_rank, " axes, but one has ", tuple.items.size());
  std::vector<std::int64_t> numbers;
  while (numbers.size() < tuple.items.size())
    numbers.push_back(of_kind(tuple.items, numbers.size(), Pickled::integer).whole);
  return numbers;
}

}  // namespace

Pickle::Pickle(std::string_view bytes) : rest_(bytes) {
  while (step()) spend(1);
  top();
}

void Pickle::spend(std::size_t steps) {
  steps_ += static_cast<std::int64_t>(steps);
  if (steps_ > max_pickle_steps) unsupported("a pickle can have at most ", max_pickle_steps, " instructions");
}

std::string_view Pickle::take(std::uint64_t count) {
  if (count > rest_.size()) damaged_pickle("it ends early");
  return std::exchange(rest_, rest_.substr(count)).substr(0, count);
}

std::uint64_t Pickle::take_number(std::size_t bytes) {
  std::uint64_t number = 0;
  for (unsigned shift = 0; const char byte : take(bytes))
    number |= std::uint64_t{static_cast<unsigned char>(byte)} << std::exchange(shift, shift + 8);
  return number;
}

std::string_view Pickle::take_line() {
  const std::string_view line = take(rest_.find('\n'));
  take(1);
  return line;
}

Pickled& Pickle::push(Pickled::Kind kind) { return *stack_.emplace_back(&objects_.emplace_back(Pickled{kind})); }

Pickled& Pickle::top() {
  if (stack_.size() <= (marks_.empty() ? 0 : marks_.back())) damaged_pickle("an instruction lacks its operand");
  return *stack_.back();
}

Pickled& Pickle::pop() {
  Pickled& last = top();
  stack_.pop_back();
  return last;
}

std::vector<const Pickled*> Pickle::pop(std::size_t count) {
  std::vector<const Pickled*> items(count);
  while (count-- > 0) items[count] = &pop();
  return items;
}

std::vector<const Pickled*> Pickle::pop_to_mark() {
  if (marks_.empty()) damaged_pickle("an instruction lacks its mark");
  const std::vector<const Pickled*> items = pop(stack_.size() - marks_.back());
  marks_.pop_back();
  return items;
}

// The bytes are those of a two's complement, with the lowest first.
void Pickle::push_integer(std::string_view bytes) {
  if (bytes.size() > sizeof(std::int64_t)) {
    push(Pickled::opaque);
    return;
  }
  std::uint64_t bits = !bytes.empty() && static_cast<signed char>(bytes.back()) < 0 ? ~std::uint64_t{0} : 0;
  for (std::size_t i = bytes.size(); i-- > 0;) bits = bits << 8U | static_cast<unsigned char>(bytes[i]);
  push(Pickled::integer).whole = static_cast<std::int64_t>(bits);
}

void Pickle::push_global(std::string_view module, std::string_view name) {
  spend(module.size() + name.size());
  const std::string& whole =
      names_.emplace_back(Text::of(module == "__builtin__" ? "builtins" : module, ".", name).str());
  if (!is_script_class(whole) && !type_named(whole) && !constructor_named(whole)) {
    unsupported("its pickle names ", Quoted{whole},
                ", which is no constructor of a dense tensor or of a container, and nothing in a file is run. In "
                "Python, save the model with torch.export.save, or only its state_dict() with torch.save");
  }
  push(Pickled::global).words = whole;
}

// The id is ("storage", class, key, device, count).
void Pickle::push_storage(const Pickled& id) {
  const std::optional<Type> type = type_named(of_kind(id.items, 1, Pickled::global).words);
  if (!type) damaged_pickle("a storage has no element type");
  if (id.items.size() > 5 && id.items[5]->kind != Pickled::none) unsupported("it has a view of a storage");
  const std::string_view key = of_kind(id.items, 2, Pickled::text).words;
  spend(key.size());
  push(Pickled::storage).stored = &tensors_.emplace_back(StoredTensor{std::string(key), *type});
}

void Pickle::push_tensor(std::string_view constructor, const std::vector<const Pickled*>& arguments) {
  StoredTensor tensor = *of_kind(arguments, 0, Pickled::storage).stored;
  spend(tensor.storage.size());
  tensor.offset = of_kind(arguments, 1, Pickled::integer).whole;
  tensor.extents = axis_numbers(of_kind(arguments, 2, Pickled::tuple));
  tensor.strides = axis_numbers(of_kind(arguments, 3, Pickled::tuple));
  const bool has_dtype = constructor.ends_with("v3");
  if (has_dtype) tensor.type = type_named(of_kind(arguments, 6, Pickled::global).words).value_or(tensor.type);
  if (const std::size_t metadata = has_dtype ? 7 : 6;
      metadata < arguments.size() && !arguments[metadata]->items.empty())
    unsupported(
        "it has a tensor that is a conjugated or negated view; save that after resolve_conj() or resolve_neg()");
  Pickled& made = push(Pickled::tensor);
  made.whole = arguments.size() > 4 ? arguments[4]->whole : 0;
  made.stored = &tensors_.emplace_back(std::move(tensor));
}

void Pickle::construct(const Pickled& constructor, const Pickled& arguments) {
  if (constructor.kind != Pickled::global) damaged_pickle("it calls something that has no name");
  const std::vector<const Pickled*>& given = arguments.items;
  if (is_script_class(constructor.words)) {
    push(given.empty() ? Pickled::instance : Pickled::opaque).words = constructor.words;
    return;
  }
  switch (constructor_named(constructor.words).value_or(Constructor::opaque)) {
    case Constructor::tensor: push_tensor(constructor.words, given); break;
    case Constructor::subclass:
      push_tensor(of_kind(given, 0, Pickled::global).words, of_kind(given, 2, Pickled::tuple).items);
      break;
    case Constructor::parameter:
      push(Pickled::tensor).stored = of_kind(given, 0, Pickled::tensor).stored;
      top().whole = of_kind(given, 1, Pickled::flag).whole;
      break;
    case Constructor::first_argument:
      if (given.empty()) damaged_pickle("a constructor has no argument");
      stack_.push_back(const_cast<Pickled*>(given[0]));
      break;
    case Constructor::dictionary:
      push(Pickled::dictionary);
      if (given.empty()) break;
      for (const Pickled* pair : given[0]->items) add_items(Pickled::dictionary, pair->items);  // As Python 2 wrote it.
      break;
    case Constructor::complex:
      push(Pickled::complex).items = {&of_kind(given, 0, Pickled::real), &of_kind(given, 1, Pickled::real)};
      break;
    case Constructor::opaque: push(Pickled::opaque); break;
  }
}

void Pickle::add_items(Pickled::Kind kind, const std::vector<const Pickled*>& items) {
  spend(items.size() / 4 + 1);
  if (top().kind == Pickled::opaque) return;
  if (top().kind != kind || (kind == Pickled::dictionary && items.size() % 2 != 0))
    damaged_pickle("it adds to something that is no such container");
  top().items.insert(top().items.end(), items.begin(), items.end());
}

// The codes are those of Python's module pickletools.
bool Pickle::step_on_values(char code) {
  const auto push_text = [&](std::size_t length_bytes) { push(Pickled::text).words = take(take_number(length_bytes)); };
  switch (code) {
    case 'N': push(Pickled::none); break;
    case '\x88': push(Pickled::flag).whole = 1; break;
    case '\x89': push(Pickled::flag); break;
    case 'K': push(Pickled::integer).whole = static_cast<std::int64_t>(take_number(1)); break;
    case 'M': push(Pickled::integer).whole = static_cast<std::int64_t>(take_number(2)); break;
    case 'J': push_integer(take(4)); break;
    case '\x8a': push_integer(take(take_number(1))); break;
    case '\x8b': push_integer(take(take_number(4))); break;
    case 'G': push(Pickled::real).number = std::bit_cast<double>(__builtin_bswap64(take_number(8))); break;
    case 'U':
    case 'C':
    case '\x8c': push_text(1); break;
    case 'T':
    case 'B':
    case 'X': push_text(4); break;
    case '\x8d':
    case '\x8e':
    case '\x96': push_text(8); break;
    case ']': push(Pickled::list); break;
    case '}': push(Pickled::dictionary); break;
    case ')': push(Pickled::tuple); break;
    case '\x8f': push(Pickled::opaque); break;
    default: return false;
  }
  return true;
}

bool Pickle::step() {
  const char code = take(1)[0];
  if (step_on_values(code)) return true;
  const auto push_tuple = [&](std::vector<const Pickled*> items) { push(Pickled::tuple).items = std::move(items); };
  const auto recall = [&](std::uint64_t place) {
    const auto found = memo_.find(place);
    if (found == memo_.end()) damaged_pickle("it refers to an object that it has not kept");
    stack_.push_back(found->second);
  };
  switch (code) {
    case '.': return false;
    case '\x80': take(1); break;
    case '\x95': take(8); break;
    case '(': marks_.push_back(stack_.size()); break;
    case '0': pop(); break;
    case '1': pop_to_mark(); break;
    case 'q':
    case 'r': {
      const std::uint64_t place = take_number(code == 'q' ? 1 : 4);
      memo_[place] = &top();
      break;
    }
    case '\x94': memo_.emplace(memo_.size(), &top()); break;
    case 'h': recall(take_number(1)); break;
    case 'j': recall(take_number(4)); break;
    case 't':
    case '\x91': push_tuple(pop_to_mark()); break;
    case '\x85':
    case '\x86':
    case '\x87': push_tuple(pop(static_cast<std::size_t>(code - '\x84'))); break;
    case 'a': add_items(Pickled::list, pop(1)); break;
    case 'e':
    case '\x90': add_items(Pickled::list, pop_to_mark()); break;
    case 's': add_items(Pickled::dictionary, pop(2)); break;
    case 'u': add_items(Pickled::dictionary, pop_to_mark()); break;
    case 'c': {
      const std::string_view module = take_line();
      push_global(module, take_line());
      break;
    }
    case '\x93': {
      const std::vector<const Pickled*> parts = pop(2);
      push_global(of_kind(parts, 0, Pickled::text).words, of_kind(parts, 1, Pickled::text).words);
      break;
    }
    case 'R':
    case '\x81': {
      const std::vector<const Pickled*> parts = pop(2);
      if (is_script_class(parts[0]->words) && parts[1]->kind != Pickled::tuple) {
        stack_.push_back(const_cast<Pickled*>(parts[1]));  // A member of an enumeration stands for its value.
      } else {
        construct(*parts[0], of_kind(parts, 1, Pickled::tuple));
      }
      break;
    }
    case 'b': {  // The state of a dictionary is a state_dict's `_metadata`.
      const Pickled& state = pop();
      if (top().kind == Pickled::instance) top().items = {&state};
      break;
    }
    case 'Q': push_storage(pop()); break;
    default:
      unsupported("its pickle has the instruction ", static_cast<int>(static_cast<unsigned char>(code)),
                  ", which PyTorch does not write");
  }
  return true;
}

}  // namespace neurtran::io::torch

// Python's lists, tuples, dictionaries and texts.
#include <algorithm>
#include <array>
#include <utility>

#include "nn/script/operators.hpp"

namespace neurtran::script {
namespace {

/// The place of an item, which may count from the end.
std::size_t place_in(const Objects& items, Size index) {
  const std::int64_t place = index.fixed();
  if (!Range{-std::ssize(items), std::ssize(items)}.contains(place))
    invalid("a list of ", items.size(), " items has no index ", place);
  return static_cast<std::size_t>(place < 0 ? place + std::ssize(items) : place);
}

/// Notes that a survey has seen this entry of an argument that holds several inputs.
void note_input(ProgramFacts& facts, std::size_t argument, const Object& key) {
  if (key.is<std::string_view>()) {
    std::vector<std::string>& keys = facts.keys[argument];
    if (keys.size() <= max_inputs_and_outputs && std::ranges::count(keys, key.text()) == 0)
      keys.emplace_back(key.text());
  } else {
    facts.indices[argument].insert(key.is<Number>() ? std::max<std::int64_t>(-1, key.number().value.fixed()) : -1);
  }
}

Object item_of(const Call& call) {
  if (call[0].is<Unknown>()) {
    const auto& unknown = std::get<Unknown>(call[0]);
    if (unknown.is_container_of_inputs) note_input(call.tracer.facts, unknown.operand.value_or(0), call[1]);
    return Unknown{.may_be_none = !unknown.is_container_of_inputs && unknown.may_be_none};
  }
  if (call[0].is<List*>()) return call.items()[place_in(call.items(), call.size(1))];
  if (call[0].is<std::string_view>()) {
    const std::string_view text = call[0].text();
    const std::int64_t place = call.size(1).fixed();
    if (!Range{0, std::ssize(text)}.contains(place))
      invalid("a text of ", text.size(), " letters has no index ", place);
    return text.substr(static_cast<std::size_t>(place), 1);
  }
  // The modules in a container are attributes that are named by their places.
  const bool is_numbered = call[0].dictionary().path && call[1].is<Number>();
  const Object key = is_numbered ? Object(call.tracer.text(text_of(call.size(1)))) : call[1];
  const Dictionary::Entry* const entry = find_entry(call.tracer, call[0].dictionary(), key);
  if (entry == nullptr) invalid("a dictionary lacks a key that it needs");
  return entry->value;
}

Object set_item(const Call& call) {
  if (call[0].is<List*>()) {
    call.items()[place_in(call.items(), call.size(1))] = call[2];
  } else if (Dictionary::Entry* const entry = find_entry(call.tracer, call[0].dictionary(), call[1])) {
    entry->value = call[2];
  } else {
    call[0].dictionary().entries.push_back({call[1], call[2]});
  }
  return call[0];
}

Object slice_of_sequence(const Call& call) {
  const bool is_text = call[0].is<std::string_view>();
  const std::int64_t step = call.size(3, 1).fixed();
  if (step == 0) invalid("a step cannot be zero");
  const std::int64_t count = is_text ? std::ssize(call[0].text()) : std::ssize(call.items());
  const auto bound = [&](std::size_t place, bool is_high) {
    const std::int64_t lowest = step > 0 ? 0 : -1;
    if (!call.has(place)) return is_high ? count + lowest : lowest;
    const std::int64_t given = call.size(place).fixed();
    return std::clamp(given < 0 ? given + count : given, lowest, count + lowest);
  };
  Objects taken;
  std::string letters;
  const std::int64_t end = bound(2, step > 0);
  for (std::int64_t i = bound(1, step < 0); step > 0 ? i < end : i > end; i += std::clamp(step, -count, count)) {
    if (is_text) {
      letters += call[0].text()[static_cast<std::size_t>(i)];
    } else {
      taken.push_back(call.items()[static_cast<std::size_t>(i)]);
    }
  }
  return is_text ? Object(call.tracer.text(letters)) : call.tracer.list(std::move(taken));
}

Size steps_between(Size first, Size end, Size step) {
  if (step == 0) invalid("a step cannot be zero");
  return larger(0, step.number() > 0 ? ceil_divide(end - first, step) : ceil_divide(first - end, -step));
}

Object range_of_numbers(const Call& call) {
  const Size first = call.has(1) ? call.size(0) : 0;
  const std::int64_t count = steps_between(first, call.size(call.has(1) ? 1 : 0), call.size(2, 1)).fixed();
  call.tracer.spend(static_cast<std::size_t>(count));
  Objects items;
  for (std::int64_t i = 0; i < count; ++i) items.push_back(whole(first + i * call.size(2, 1)));
  return call.tracer.list(std::move(items));
}

Object holds_item(Tracer& tracer, const Object& container, const Object& item) {
  if (container.is<Dictionary*>()) return truth(find_entry(tracer, container.dictionary(), item) != nullptr);
  if (container.is<std::string_view>()) {
    tracer.spend(container.text().size() * (item.text().size() / 256 + 1) / 8);
    return truth(container.text().find(item.text()) != std::string_view::npos);
  }
  Size any;
  for (const Object& one : container.list().items) any = larger(any, are_equal(tracer, one, item));
  return truth(any);
}

Object is_identical(const Call& call) {
  for (const std::size_t side : {0U, 1U}) {
    if (call[side].is<Unknown>() && !std::get<Unknown>(call[side]).may_be_none && call[1 - side].is_none())
      return truth(call.name != "__is__");
  }
  const Size same = are_equal(call.tracer, call[0], call[1]);
  return truth(call.name == "__is__" ? same : 1 - same);
}

std::string shown(Tracer& tracer, const Object& object, int depth = 0) {
  tracer.spend(1);
  if (object.is<Unknown>()) throw NotKnown();
  if (object.is<Number>()) return text_of(object.number().value);
  if (object.is<std::string_view>()) return std::string(object.text());
  if (!object.is<List*>() || depth > 0) return std::string(object.kind());
  std::string text;
  for (const Object& item : object.list().items)
    text.append(text.empty() ? "" : ", ").append(shown(tracer, item, 1).substr(0, 100));
  return "[" + text + "]";
}

Object formatted(const Call& call) {
  std::string text;
  std::string_view rest = call[0].text();
  for (std::size_t next = 1; next < call.arguments.size() && rest.find("{}") != std::string_view::npos; ++next) {
    const std::string_view part = call.tracer.text(shown(call.tracer, call[next]));
    text.append(rest.substr(0, rest.find("{}"))).append(part);
    rest.remove_prefix(rest.find("{}") + 2);
  }
  return call.tracer.text(text.append(rest));
}

Object entries_of(const Call& call) {
  Objects items;
  for (const Dictionary::Entry& entry : call[0].dictionary().entries)
    items.push_back(call.name == "keys"     ? entry.key
                    : call.name == "values" ? entry.value
                                            : call.tracer.list({entry.key, entry.value}, true));
  return call.tracer.list(std::move(items));
}

Object copy_of(const Call& call) {
  if (call.name != "dict" && !call[0].is<Dictionary*>()) return call.tracer.list(call.items());
  Dictionary& made = call.tracer.dictionary();
  if (call.has(0)) made.entries = call[0].dictionary().entries;
  call.tracer.spend(made.entries.size());
  return &made;
}

Object inserted(const Call& call, std::int64_t place, Objects items) {
  call.tracer.spend(items.size() + static_cast<std::size_t>(std::ssize(call.items()) - place) / 8);
  call.items().insert(call.items().begin() + place, items.begin(), items.end());
  return call[0];
}

Object popped(const Call& call) {
  const auto place = call.items().begin() + static_cast<std::ptrdiff_t>(place_in(call.items(), call.size(1, -1)));
  const Object item = *place;
  call.tracer.spend(static_cast<std::size_t>(call.items().end() - place) / 8);
  call.items().erase(place);
  return item;
}

using Given = const Call&;

constexpr auto container_table = std::to_array<Native>({
    {"__getitem__", "self index", item_of, Native::takes_any},
    {"_set_item", "self index value", set_item, Native::changes_first},
    {"append", "self item", [](Given c) { return inserted(c, std::ssize(c.items()), {c[1]}); }, Native::changes_first},
    {"extend", "self items", [](Given c) { return inserted(c, std::ssize(c.items()), c.items(1)); },
     Native::changes_first},
    {"insert", "self index item",
     [](Given c) {
       const std::int64_t place = c.size(1).fixed();
       const std::int64_t count = std::ssize(c.items());
       return inserted(c, std::clamp<std::int64_t>(place < 0 ? place + count : place, 0, count), {c[2]});
     },
     Native::changes_first},
    {"pop", "self index", popped, Native::changes_first},
    {"reverse", "self",
     [](Given c) {
       c.tracer.spend(c.items().size() / 8);
       std::ranges::reverse(c.items());
       return Object();
     },
     Native::changes_first},
    {"len", "self",
     [](Given c) {
       return whole(c[0].is<std::string_view>() ? c[0].text().size()
                    : c[0].is<Dictionary*>()    ? c[0].dictionary().entries.size()
                                                : c.items().size());
     }},
    {"list copy dict", "self", copy_of},
    {"slice", "self start end step", slice_of_sequence},
    {"range", "start stop step", range_of_numbers, Native::takes_any},
    {"__range_length", "start stop step", [](Given c) { return whole(steps_between(c.size(0), c.size(1), c.size(2))); },
     Native::takes_any},
    {"__derive_index", "index start step", [](Given c) { return whole(c.size(1) + c.size(0) * c.size(2)); },
     Native::takes_any},
    {"__contains__", "self item", [](Given c) { return holds_item(c.tracer, c[0], c[1]); }, Native::takes_any},
    {"__in__", "item self", [](Given c) { return holds_item(c.tracer, c[1], c[0]); }, Native::takes_any},
    {"__is__ __isnot__", "a b", is_identical, Native::takes_any},
    {"keys values items", "self", entries_of},
    {"get", "self key default",
     [](Given c) {
       const Dictionary::Entry* const entry = find_entry(c.tracer, c[0].dictionary(), c[1]);
       return entry == nullptr ? c[2] : entry->value;
     },
     Native::takes_any},
    {"format", "self *", formatted, Native::takes_any},
    {"str", "self", [](Given c) -> Object { return c.tracer.text(shown(c.tracer, c[0])); }, Native::takes_any},
    {"startswith", "self prefix *", [](Given c) { return truth(c[0].text().starts_with(c[1].text())); }},
    {"endswith", "self suffix *", [](Given c) { return truth(c[0].text().ends_with(c[1].text())); }},
});

}  // namespace

Natives container_builtins() { return container_table; }

Dictionary::Entry* find_entry(Tracer& tracer, Dictionary& dictionary, const Object& key) {
  if (key.is<std::string_view>()) {
    const auto found = std::ranges::find_if(dictionary.entries, [&](const Dictionary::Entry& entry) {
      return entry.key.is<std::string_view>() && entry.key.text() == key.text();
    });
    tracer.spend(static_cast<std::size_t>(found - dictionary.entries.begin()) * (1 + key.text().size() / 64) / 16);
    return found == dictionary.entries.end() ? nullptr : &*found;
  }
  for (Dictionary::Entry& entry : dictionary.entries) {
    if (are_equal(tracer, entry.key, key).number() != 0) return &entry;
  }
  return nullptr;
}

}  // namespace neurtran::script

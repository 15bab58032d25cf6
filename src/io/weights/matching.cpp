#include "io/weights/matching.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include "base/data_type.hpp"
#include "io/weights/name_map.hpp"

namespace neurtran::io::weights {
namespace {

constexpr std::size_t max_name_length = 1000;

/// A name with a dot in front of each step, and without the steps that `DataParallel` and `torch.compile` add.
std::string key_for(std::string_view name) {
  std::string key;
  for (std::size_t start = 0; start < name.size();) {
    const std::string_view step = name.substr(start, name.find_first_of("./", start) - start);
    if (!step.empty() && step != "module" && step != "_orig_mod") key.append(".").append(step);
    start += step.size() + 1;
  }
  return key;
}

/// A name with one mark in place of each number, so that "w1" and "w12" agree.
std::string without_numbers(std::string_view name) {
  std::string result;
  for (const char letter : name) {
    const bool is_digit = letter >= '0' && letter <= '9';
    if (!is_digit || !result.ends_with('#')) result += is_digit ? '#' : letter;
  }
  return result;
}

bool are_equal(const Array& a, const Array& b) {
  const ConstView view = a.view();
  return view.type() == b.view().type() && a.extents() == b.extents() &&
         (view.size() == 0 ||
          std::memcmp(a.data(), b.data(), static_cast<std::size_t>(view.size() * size_of(view.type()))) == 0);
}

class Matcher {
 public:
  Matcher(const std::vector<std::vector<Form>>& layers, const NamedArrays& file, const WeightOptions& options)
      : layers_(layers),
        file_(file),
        rules_(in_context([&] { return parse_rules(options.names); }, "the option names")),
        ignored_(in_context([&] { return parse_patterns(options.ignore); }, "the option ignore")) {
    if (file.arrays.size() > max_arrays) unsupported("a file can have at most ", max_arrays, " arrays");
    for (const FileArray& array : file.arrays) {
      if (array.name.size() > max_name_length) unsupported("a name can have at most ", max_name_length, " characters");
      by_key_.emplace(key_for(array.name), &array);
    }
    apply_rules();
    choose_prefix();
  }

  [[nodiscard]] std::vector<Match> matches() const {
    std::vector<Match> matches;
    std::vector<Text> missing;
    for (std::size_t layer = 0; layer < layers_.size(); ++layer) {
      const auto finds = [&](const Form& form) {
        return std::ranges::count_if(form, [&](const Wanted& wanted) { return find(wanted) != nullptr; });
      };
      for (const Wanted& wanted : *std::ranges::max_element(layers_[layer], {}, finds)) {
        const Sought& sought = sought_.at(&wanted);
        const bool is_renamed = sought.rule != nullptr;
        if (const FileArray* const found = find(wanted)) {
          matches.push_back({&wanted, found, layer, is_renamed, is_renamed && sought.rule->transposes});
        } else if ((wanted.is_required || (is_renamed && sought.rule->ours == wanted.names[0])) &&
                   std::ranges::none_of(wanted.names, [&](const std::string& name) { return is_ignored(name); })) {
          missing.push_back(Text::of(Quoted{wanted.names[0]}));
          if (is_renamed) missing.back() << " (as " << Quoted{sought.names[0]} << ")";
        }
      }
    }
    require_complete(matches, missing);
    return matches;
  }

 private:
  /// The names under which the file may have an array.
  struct Sought {
    std::vector<std::string> names;
    const NameRule* rule = nullptr;
  };

  [[nodiscard]] Sought sought_for(const Wanted& wanted) const {
    for (const NameRule& rule : rules_) {
      Sought sought{{}, &rule};
      for (const std::string& name : wanted.names)
        std::ranges::move(rule.applied_to(name), std::back_inserter(sought.names));
      if (!sought.names.empty()) return sought;
    }
    return {wanted.names};
  }

  void apply_rules() {
    std::set<const NameRule*> applied;
    std::vector<Text> names;
    for (const std::vector<Form>& forms : layers_) {
      for (const Form& form : forms) {
        for (const Wanted& wanted : form) {
          applied.insert(sought_.emplace(&wanted, sought_for(wanted)).first->second.rule);
          if (&form == forms.data() && wanted.kind != Wanted::constant)
            names.push_back(Text::of(Quoted{wanted.names[0]}));
        }
      }
    }
    for (const NameRule& rule : rules_) {
      if (applied.contains(&rule)) continue;
      invalid("the option names has a pair for ", Quoted{rule.ours}, ", which is left with none of the network's ",
              "arrays; the network's name comes first in a pair, and it has ", shortened(names));
    }
  }

  /// The arrays may lie under a nested key, or within a larger module. The prefix under which most are found counts.
  void choose_prefix() {
    std::set<std::string, std::less<>> keys;
    for (const auto& [wanted, sought] : sought_) {
      if (sought.rule != nullptr && find(*wanted) != nullptr) continue;
      for (const std::string& name : sought.names) keys.insert(key_for(name));
    }
    std::map<std::string, std::size_t> votes{{"", 0}};
    for (const auto& [key, array] : by_key_) {
      for (std::size_t at = 0; at < key.size(); at = key.find('.', at + 1)) {
        if (keys.contains(std::string_view(key).substr(at))) ++votes[key.substr(0, at)];
      }
    }
    const auto& [best, most] = *std::ranges::max_element(votes, {}, [](const auto& entry) { return entry.second; });
    prefix_ = best;
    for (const auto& [other, count] : votes) {
      if (best.empty() || other == best || count < most) continue;
      invalid("it has the network's arrays both under ", Quoted{best.substr(1)}, " and under ", Quoted{other.substr(1)},
              "; choose with the option names, as in ", Quoted{"*=" + best.substr(1) + ".*"});
    }
  }

  [[nodiscard]] const FileArray* find(const std::string& key, const std::string& name) const {
    const auto [first, last] = by_key_.equal_range(key);
    if (first == last) return nullptr;
    if (std::next(first) == last) return first->second;
    const auto exact = std::find_if(first, last, [&](const auto& entry) { return entry.second->name == name; });
    if (exact != last) return exact->second;
    invalid("both ", Quoted{first->second->name}, " and ", Quoted{std::next(first)->second->name}, " could be ",
            Quoted{name}, "; choose with the option names");
  }

  /// A name from the user's map may be the whole one, or lack the prefix.
  [[nodiscard]] const FileArray* find(const Wanted& wanted) const {
    const Sought& sought = sought_.at(&wanted);
    for (const std::string& name : sought.names) {
      const FileArray* found = sought.rule != nullptr ? find(key_for(name), name) : nullptr;
      if (found == nullptr) found = find(prefix_ + key_for(name), name);
      if (found != nullptr) return found;
    }
    return nullptr;
  }

  [[nodiscard]] bool is_ignored(std::string_view name) const {
    return std::ranges::any_of(ignored_, [&](const std::string& pattern) { return covers(pattern, name); });
  }

  /// `ignore` may give a name of the file with or without its prefixes.
  [[nodiscard]] bool is_ignored(const FileArray& array) const {
    const std::string key = key_for(array.name);
    return is_ignored(array.name) || is_ignored(array.name.substr(array.name.rfind('/') + 1)) ||
           (key.starts_with(prefix_ + ".") && is_ignored(key.substr(prefix_.size() + 1)));
  }

  /// The arrays that are left over, and that a network like the file's would use. In a state dictionary those are all
  /// under the same nested key. Other files hold data of any kind beside the weights, so there the names tell.
  [[nodiscard]] std::vector<const FileArray*> suspects(const std::vector<Match>& matches) const {
    std::set<const FileArray*> used;
    std::set<std::string> siblings;
    std::set<std::string> folders;
    const auto folder_of = [](const std::string& name) { return name.substr(0, name.rfind('/') + 1); };
    for (const Match& match : matches) {
      used.insert(match.found);
      siblings.insert(without_numbers(match.found->name));
      if (match.wanted->kind != Wanted::constant && match.wanted->is_required)
        folders.insert(folder_of(match.found->name));
    }
    std::vector<const FileArray*> found;
    for (const FileArray& array : file_.arrays) {
      if (used.contains(&array) || array.name.ends_with("num_batches_tracked") || is_ignored(array)) continue;
      const bool looks_like_weight =
          std::ranges::any_of(std::array{"*weight*", "*bias*", "*kernel*", "*running_*"},
                              [&](const char* pattern) { return covers(pattern, array.name); });
      if (siblings.contains(without_numbers(array.name)) ||
          (folders.contains(folder_of(array.name)) && (file_.is_state_dictionary || looks_like_weight)))
        found.push_back(&array);
    }
    return found;
  }

  /// A state dictionary has a tied weight under each of its names. A network has it once.
  void drop_copies(std::vector<const FileArray*>& left, const std::vector<Match>& matches) const {
    constexpr std::size_t max_comparisons = 100'000;
    if (!file_.is_state_dictionary || left.size() * matches.size() > max_comparisons) return;
    std::erase_if(left, [&](const FileArray* array) {
      const Array values = in_context(array->read, Quoted{array->name});
      return std::ranges::any_of(matches, [&](const Match& match) {
        return match.wanted->extents == values.extents() &&
               are_equal(in_context(match.found->read, Quoted{match.found->name}), values);
      });
    });
  }

  void require_complete(const std::vector<Match>& matches, const std::vector<Text>& missing) const {
    std::vector<Text> names;
    if (!missing.empty() || matches.empty()) {
      std::set<const FileArray*> used;
      for (const Match& match : matches) used.insert(match.found);
      for (const FileArray& array : file_.arrays) {
        if (!used.contains(&array)) names.push_back(Text::of(Quoted{array.name}));
      }
      invalid(
          missing.empty() ? Text::of("it has none of the network's arrays") : Text::of("it lacks ", shortened(missing)),
          "; left over in it are ", shortened(names), "; pair the arrays with the option names, as in ",
          "\"fc1.weight=w1\", or name those that are to stay as they are in the option ignore");
    }
    std::vector<const FileArray*> left = suspects(matches);
    drop_copies(left, matches);
    for (const FileArray* array : left) names.push_back(Text::of(Quoted{array->name}));
    if (!names.empty())
      invalid("the network has no place for ", shortened(names), "; if that is meant, name them in the option ignore");
  }

  const std::vector<std::vector<Form>>& layers_;
  const NamedArrays& file_;
  std::vector<NameRule> rules_;
  std::vector<std::string> ignored_;
  std::multimap<std::string, const FileArray*> by_key_;
  std::map<const Wanted*, Sought> sought_;
  std::string prefix_;  ///< In the form of a key.
};

}  // namespace

Text shortened(const std::vector<Text>& texts) {
  constexpr std::size_t most = 12;
  Text text = Text::of(texts.empty() ? "none" : "");
  for (std::size_t i = 0; i < std::min(most, texts.size()); ++i) text << (i == 0 ? "" : ", ") << texts[i];
  return texts.size() > most ? text << " and " << texts.size() - most << " more" : text;
}

std::vector<Match> match_names(const std::vector<std::vector<Form>>& layers, const NamedArrays& file,
                               const WeightOptions& options) {
  return Matcher(layers, file, options).matches();
}

}  // namespace neurtran::io::weights

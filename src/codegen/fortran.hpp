#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "codegen/language.hpp"

namespace neurtran::codegen {

/// Fortran 2008. fortran.cpp has its expressions and statements, and fortran_module.cpp what stands around them.
class Fortran final : public Language {
 public:
  std::string real(double value, DataType type) override;
  [[nodiscard]] std::string integer(std::int64_t value, DataType type) const override;
  [[nodiscard]] std::string call(std::string_view function, DataType type, std::string_view arguments) const override;
  [[nodiscard]] std::string converted(std::string_view value, DataType to) const override;
  [[nodiscard]] std::string select(std::string_view condition, std::string_view yes,
                                   std::string_view no) const override;
  [[nodiscard]] std::string logic(Logic operation, std::string_view a, std::string_view b) const override;
  [[nodiscard]] std::string element(std::string_view array, const Index& index, bool has_lanes) const override;
  [[nodiscard]] std::string table(std::string_view name) const override { return std::string(name); }
  [[nodiscard]] std::string address(std::string_view array, const Index& index, std::int64_t count) const override {
    return spell(array, "(", index.text(), ":", (index + (count - 1)).text(), ")");
  }
  [[nodiscard]] std::string statement(std::string_view text) const override { return std::string(text); }
  [[nodiscard]] std::string invocation(std::string_view routine, std::string_view arguments) const override {
    return spell("call ", routine, "(", arguments, ")");
  }
  [[nodiscard]] std::string comment(std::string_view text) const override { return spell("! ", text); }
  [[nodiscard]] std::string loop(std::string_view variable, const Index& count) const override {
    return spell("do ", variable, " = 0, ", (count + -1).text());
  }
  [[nodiscard]] std::string end_of_loop() const override { return "end do"; }
  [[nodiscard]] std::string exit_if(std::string_view condition) const override {
    return spell("if (", condition, ") exit");
  }
  [[nodiscard]] std::string branch(std::string_view condition) const override {
    return spell("if (", condition, ") then");
  }
  [[nodiscard]] std::string end_of_branch() const override { return "end if"; }
  [[nodiscard]] bool stores_columns() const override { return true; }
  std::vector<std::string> texts_of(const Unit& unit, const std::string& name) override;

  /// The name of the kind parameter.
  static std::string kind_of(DataType type);

  /// The declarations of the numbers that `real` has given by their bits, since no literal is sure to give them.
  [[nodiscard]] const std::set<std::string>& named_numbers() const { return named_numbers_; }

 private:
  std::set<std::string> named_numbers_;
};

}  // namespace neurtran::codegen

#include <gtest/gtest.h>

#include <random>
#include <string>

#include "nn/script/operators.hpp"
#include "nn/script/tokens.hpp"

namespace neurtran::script {
namespace {

void expect_known_operators(const Term& term) {
  const bool is_named_call = term.kind == Term::call && term.parts[0].kind == Term::name;
  const std::string name = term.kind == Term::operation ? term.words : is_named_call ? term.parts[0].words : "";
  if (!name.empty() && name != "isinstance" && name != "copy_") {
    EXPECT_NE(meaning_of(name), nullptr) << name;
  }
  for (const Term& part : term.parts) expect_known_operators(part);
}

void expect_known_operators(const Statements& block) {
  for (const Statement& statement : block) {
    for (const Term& part : statement.parts) expect_known_operators(part);
    expect_known_operators(statement.body);
    expect_known_operators(statement.otherwise);
  }
}

TEST(Script, TheDefinitionsCallOnlyOperatorsThatExist) {
  for (const std::string_view source : all_definitions()) {
    const Program program = parse_program(source);
    EXPECT_FALSE(program.functions.empty());
    for (const auto& entry : program.functions) expect_known_operators(entry.second.body);
  }
}

TEST(Script, AnyTextSurvivesAsOneLiteral) {
  for (std::size_t length = 0; length < 200; ++length) {
    std::minstd_rand random(length);
    std::string text;
    while (text.size() < length) text += static_cast<char>(random() % 3 == 0 ? '0' + random() % 10 : random());
    const std::string literal = text_literal(text);
    Tokens tokens(literal);
    EXPECT_EQ(unquoted(tokens.take().words), text);
    EXPECT_EQ(tokens.next().kind, Token::newline);
  }
}

}  // namespace
}  // namespace neurtran::script

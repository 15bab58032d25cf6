#include <algorithm>
#include <array>
#include <charconv>
#include <limits>
#include <utility>

#include "base/error.hpp"
#include "nn/script/syntax.hpp"
#include "nn/script/tokens.hpp"

namespace neurtran::script {
namespace {

struct Infix {
  std::string_view symbol;
  std::string_view name;
  int strength;
};

// The strength of `not` is 3, and that of a sign 9.
constexpr auto infixes = std::to_array<Infix>({
    {"or", "", 1},           {"and", "", 2},        {"==", "eq", 4},       {"!=", "ne", 4},     {"<", "lt", 4},
    {"<=", "le", 4},         {">", "gt", 4},        {">=", "ge", 4},       {"is", "__is__", 4}, {"in", "__in__", 4},
    {"|", "__or__", 5},      {"&", "__and__", 6},   {"+", "add", 7},       {"-", "sub", 7},     {"*", "mul", 8},
    {"/", "true_divide", 8}, {"//", "floordiv", 8}, {"%", "remainder", 8}, {"@", "matmul", 8},  {"**", "pow", 10},
});

template <class... Parts>
Term term_of(Term::Kind kind, std::string_view words, Parts... parts) {
  Term term{kind, std::string(words)};
  (term.parts.push_back(std::move(parts)), ...);
  return term;
}

class Parser {
 public:
  explicit Parser(std::string_view source) : tokens_(source) {}

  Program program() {
    Program all;
    for (std::string space; tokens_.next().kind != Token::end;) {
      if (accept("namespace")) {
        space = unquoted(expect(Token::text).words);
        if (!space.empty()) space += '.';
        tokens_.restart_lines();
        expect(Token::newline);
      } else if (accept("alias")) {
        const Statement line = simple_statement();
        all.aliases.emplace_back(line.parts.front().words, line.parts.back().words);
      } else if (accept("class")) {
        const std::string name(expect(Token::word).words);
        all.classes[space + name] = class_body(name);
      } else if (accept("def")) {
        const std::string name(expect(Token::word).words);
        all.functions[space + name] = procedure(name);
      } else {  // Old files start with imports and a version.
        while (tokens_.next().kind < Token::newline) tokens_.take();
        expect(Token::newline);
      }
    }
    return all;
  }

 private:
  [[noreturn]] void refuse() const {
    const Token& next = tokens_.next();
    unsupported("its code has ", next.kind < Token::newline ? Text::of(Quoted{next.words}) : Text::of("an end"),
                " in line ", next.line, ", where TorchScript has none");
  }

  [[nodiscard]] bool comes(std::string_view words) const {
    return tokens_.next().words == words && tokens_.next().kind != Token::newline;
  }

  bool accept(std::string_view words) {
    const bool is_next = comes(words);
    if (is_next) tokens_.take();
    return is_next;
  }

  void expect(std::string_view words) {
    if (!accept(words)) refuse();
  }

  Token expect(Token::Kind kind) {
    if (tokens_.next().kind != kind) refuse();
    return tokens_.take();
  }

  void descend() {
    if (++depth_ > max_syntax_depth) unsupported("its code can nest at most ", max_syntax_depth, " deep");
  }

  Term number() {
    const Token token = tokens_.next();
    const bool is_imaginary = token.words.ends_with('j');
    const char* const end = token.words.data() + token.words.size() - (is_imaginary ? 1 : 0);
    Term term{is_imaginary                                                ? Term::imaginary
              : token.words.find_first_of(".e") == std::string_view::npos ? Term::integer
                                                                          : Term::real};
    if (std::from_chars(&token.words.front(), end, term.number).ptr != end) refuse();
    tokens_.take();
    return term;
  }

  Term word() {
    std::string name(expect(Token::word).words);
    if (name == "None") return {};
    if (name == "True" || name == "False") return {Term::truth, {}, {}, name == "True" ? 1.0 : 0.0};
    if (name == "inf") return {Term::real, {}, {}, std::numeric_limits<double>::infinity()};
    if (name == "nan") return {Term::real, {}, {}, std::numeric_limits<double>::quiet_NaN()};
    if (!comes(".") ||
        (name != "torch" && name != "ops" && name != "neurtran" && name != "__torch__" && name != "math"))
      return {Term::name, name};
    while (accept(".")) name.append(".").append(expect(Token::word).words);
    return {Term::global, name};
  }

  /// Adds the terms up to the bracket `end`.
  Term with_items(Term term, std::string_view end) {
    while (!accept(end)) {
      Term item = expression();
      if (term.kind == Term::call && item.kind == Term::name && accept("="))
        item = term_of(Term::keyword, item.words, expression());
      term.parts.push_back(std::move(item));
      if (term.kind == Term::dictionary) {
        expect(":");
        term.parts.push_back(expression());
      }
      if (term.kind == Term::list && term.parts.size() == 1 && accept("for")) {
        term.kind = Term::comprehension;
        term.parts.push_back(word());
        expect("in");
        term.parts.push_back(infix(1));
        if (accept("if")) term.parts.push_back(expression());
        expect(end);
        break;
      }
      if (!comes(end)) expect(",");
    }
    return term;
  }

  Term atom() {
    if (tokens_.next().kind == Token::number) return number();
    if (tokens_.next().kind == Token::text) return {Term::text, unquoted(tokens_.take().words)};
    if (accept("[")) return with_items({Term::list}, "]");
    if (accept("{")) return with_items({Term::dictionary}, "}");
    if (!accept("(")) return word();
    Term inner = comes(")") ? Term{Term::tuple} : expressions();
    expect(")");
    return inner;
  }

  Term postfix() {
    for (Term term = atom();; descend()) {
      if (accept(".")) {
        term = term_of(Term::attribute, expect(Token::word).words, std::move(term));
      } else if (accept("(")) {
        term = with_items(term_of(Term::call, {}, std::move(term)), ")");
      } else if (accept("[")) {
        term = term_of(Term::operation, "__getitem__", std::move(term), expressions());
        expect("]");
      } else {
        return term;
      }
    }
  }

  Term prefix() {
    if (accept("not")) return term_of(Term::operation, "__not__", infix(3));
    if (accept("~")) return term_of(Term::operation, "bitwise_not", infix(9));
    if (!accept("-")) return postfix();
    Term operand = infix(9);
    if (operand.kind < Term::integer || operand.kind > Term::imaginary)
      return term_of(Term::operation, "neg", std::move(operand));
    operand.number = operand.kind == Term::integer ? 0 - operand.number : -operand.number;
    return operand;
  }

  /// Takes the operators of at least this strength.
  Term infix(int strength) {
    const int outer = depth_;
    descend();
    Term left = prefix();
    for (;; descend()) {
      const auto* const op = std::ranges::find_if(infixes, [&](const Infix& one) { return comes(one.symbol); });
      if (op == infixes.end() || op->strength < strength) break;
      tokens_.take();
      const std::string_view name = op->symbol == "is" && accept("not") ? "__isnot__" : op->name;
      const Term::Kind kind = op->strength == 1   ? Term::disjunction
                              : op->strength == 2 ? Term::conjunction
                                                  : Term::operation;
      left = term_of(kind, name, std::move(left), infix(std::min(op->strength + 1, 9)));
    }
    depth_ = outer;
    return left;
  }

  Term expression() {
    Term first = infix(1);
    if (!accept("if")) return first;
    descend();
    Term choice = term_of(Term::choice, {}, infix(1), std::move(first));
    expect("else");
    choice.parts.push_back(expression());
    --depth_;
    return choice;
  }

  /// One expression, or a tuple without brackets.
  Term expressions() {
    Term first = expression();
    if (!comes(",")) return first;
    Term tuple = term_of(Term::tuple, {}, std::move(first));
    while (accept(",") && tokens_.next().kind != Token::newline && !comes("=") && !comes(")") && !comes("]"))
      tuple.parts.push_back(expression());
    return tuple;
  }

  Statement simple_statement() {
    Statement made{.line = tokens_.next().line};
    if (accept("return")) made.kind = Statement::give;
    made.parts.push_back(accept("pass") || tokens_.next().kind == Token::newline ? Term() : expressions());
    if (accept(":")) expression();
    if (made.kind != Statement::give && accept("=")) {
      made.kind = Statement::assign;
      made.parts.push_back(expressions());
    }
    made.label = expect(Token::newline).words;
    return made;
  }

  Statement branch() {
    descend();
    Statement made{.kind = Statement::branch, .line = tokens_.next().line};
    made.parts.push_back(expression());
    made.body = block();
    if (accept("elif")) {
      made.otherwise.push_back(branch());
    } else if (accept("else")) {
      made.otherwise = block();
    }
    --depth_;
    return made;
  }

  Statement statement() {
    Statement made{.line = tokens_.next().line};
    if (accept("if")) return branch();
    if (accept("for")) {
      made.kind = Statement::for_each;
      made.parts.push_back(word());
      expect("in");
    } else if (accept("while")) {
      made.kind = Statement::repeat;
    } else if (accept("with")) {
      made.kind = Statement::with;
    } else {
      return simple_statement();
    }
    made.parts.push_back(expression());
    if (made.kind == Statement::with && accept("as")) made.parts.push_back(word());
    made.body = block();
    return made;
  }

  /// Calls `read` for each entry of the block after a colon.
  template <class Reader>
  void within_block(const Reader& read) {
    descend();
    expect(":");
    if (tokens_.next().kind == Token::newline) {
      tokens_.take();
      expect(Token::indent);
      while (tokens_.next().kind != Token::dedent) read();
      tokens_.take();
    } else {
      read();
    }
    --depth_;
  }

  Statements block() {
    Statements all;
    within_block([&] { all.push_back(statement()); });
    return all;
  }

  Procedure procedure(std::string name) {
    Procedure made{std::move(name)};
    for (expect("("); !accept(")");) {
      const bool takes_rest = accept("*");
      if (takes_rest && accept(",")) continue;
      Parameter& parameter = made.parameters.emplace_back(Parameter{std::string(expect(Token::word).words)});
      parameter.takes_rest = takes_rest;
      if (accept(":")) parameter.type = expression();
      if (accept("=")) parameter.usual = expression();
      if (!comes(")")) expect(",");
    }
    if (accept("->")) made.result = expression();
    made.body = block();
    return made;
  }

  Class class_body(const std::string& name) {
    Class made;
    if (accept("(")) {
      made.is_named_tuple = expression().words == "NamedTuple";
      expect(")");
    }
    within_block([&] {
      if (accept("def")) {
        const std::string method(expect(Token::word).words);
        made.methods[method] = procedure(Text::of(name, ".", method).str());
        return;
      }
      Statement line = simple_statement();
      if (line.parts[0].kind != Term::name) return;
      made.fields.push_back(line.parts[0].words);
      if (line.kind == Statement::assign) made.constants[line.parts[0].words] = std::move(line.parts[1]);
    });
    return made;
  }

  Tokens tokens_;
  int depth_ = 0;
};

}  // namespace

Program parse_program(std::string_view source) {
  if (std::ssize(source) > max_source_bytes) unsupported("its code can have at most ", max_source_bytes, " bytes");
  return Parser(source).program();
}

}  // namespace neurtran::script

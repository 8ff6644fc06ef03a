#include "dialects/conduit/template.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <optional>

#include "base/text.h"
#include "config/spec.h"
#include "data/json.h"
#include "dialects/conduit/template_functions.h"
#include "net/percent.h"

namespace millrace::conduit {

// The fields at `path` of a constant, of a call's result, or else of the record.
struct Term {
  std::optional<Value> constant;
  const TemplateFunction* function = nullptr;
  std::vector<Term> arguments;
  std::vector<std::string> path;
  bool as_bytes = false;  // It ends in .Bytes.
};

// Text, or an action, or an `if` with its two ways.
struct GoTemplate::Piece {
  std::string text;
  std::optional<Term> term;
  bool is_choice = false;
  std::vector<Piece> then;
  std::vector<Piece> otherwise;
};

namespace {

using Pieces = std::vector<GoTemplate::Piece>;

constexpr std::string_view kSpace = " \t\r\n";

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text) {}

  size_t at() const { return at_; }

  Pieces Parse() {
    Pieces pieces = ParsePieces();
    if (at_ < text_.size()) Fail("this has no if before it");
    return pieces;
  }

 private:
  [[noreturn]] static void Fail(const std::string& message, std::string hint = {}) {
    throw Error(Fault::kUsage, message, std::move(hint));
  }

  void Deepen() {
    constexpr int kDeepest = 100;
    if (++depth_ > kDeepest) Fail(fmt::format("the template is over {} levels deep", kDeepest));
  }

  std::string_view rest() const { return text_.substr(at_); }
  void SkipSpace() { at_ = std::min(text_.find_first_not_of(kSpace, at_), text_.size()); }

  // Whether the command goes on.
  bool HasOperand() {
    SkipSpace();
    return !rest().empty() && rest().find_first_of("}|)") != 0 && !rest().starts_with("-}}");
  }

  bool Take(std::string_view token) {
    if (!rest().starts_with(token)) return false;
    at_ += token.size();
    return true;
  }

  std::string_view Word() const {
    const auto is_letter = [](unsigned char byte) { return std::isalnum(byte) != 0 || byte == '_' || byte >= 0x80; };
    const std::string_view text = rest();
    return {text.begin(), std::ranges::find_if_not(text, is_letter)};
  }

  void Close() {
    SkipSpace();
    if (Take("-}}")) return SkipSpace();
    if (!Take("}}")) Fail("}} is missing");
  }

  // To the end of the text, or to the word of an `else` or an `end`.
  Pieces ParsePieces() {
    Pieces pieces;
    while (at_ < text_.size()) {
      std::string_view text = rest().substr(0, rest().find("{{"));
      at_ += text.size();
      const bool has_action = Take("{{");
      if (Take("- ") || Take("-\n")) text = text.substr(0, text.find_last_not_of(kSpace) + 1);
      if (!text.empty()) pieces.push_back({.text = std::string(text)});
      if (!has_action) break;
      SkipSpace();
      if (Word() == "else" || Word() == "end") break;
      if (Word() == "if") {
        pieces.push_back(ParseChoice());
        continue;
      }
      if (Take("/*")) {
        at_ = std::min(text_.find("*/", at_), text_.size() - 2) + 2;
      } else {
        pieces.push_back({.term = ParsePipeline()});
      }
      Close();
    }
    return pieces;
  }

  GoTemplate::Piece ParseChoice() {
    Deepen();
    Take("if");
    GoTemplate::Piece choice{.term = ParsePipeline(), .is_choice = true};
    Close();
    choice.then = ParsePieces();
    if (Take("else")) {
      SkipSpace();
      if (Word() == "if") {
        choice.otherwise.push_back(ParseChoice());
        --depth_;
        return choice;
      }
      Close();
      choice.otherwise = ParsePieces();
    }
    if (!Take("end")) Fail("{{ end }} is missing");
    Close();
    --depth_;
    return choice;
  }

  Term ParsePipeline() {
    const int depth = depth_;
    std::optional<Term> term;
    do {
      Deepen();
      term = ParseCommand(std::move(term));
    } while (Take("|"));
    depth_ = depth;
    return std::move(*term);
  }

  Term ParseCommand(std::optional<Term> piped) {
    SkipSpace();
    const size_t start = at_;
    if (std::optional<Term> operand = ParseOperand()) {
      if (piped || HasOperand()) {
        Fail("only a function takes arguments", "write the function first, as in eq .Key \"a\"");
      }
      return std::move(*operand);
    }
    Term call{.function = &ParseFunction()};
    while (HasOperand()) {
      std::optional<Term> argument = ParseOperand();
      if (!argument) Fail("this is not an argument", "put text in double quotes, and a call in brackets");
      call.arguments.push_back(std::move(*argument));
    }
    if (piped) call.arguments.push_back(std::move(*piped));
    if (call.arguments.size() < call.function->least || call.arguments.size() > call.function->most) {
      at_ = start;
      Fail(fmt::format("{} cannot take {} arguments", call.function->name, call.arguments.size()));
    }
    return call;
  }

  const TemplateFunction& ParseFunction() {
    const std::string_view word = Word();
    std::vector<std::string_view> names;
    for (const TemplateFunction& function : TemplateFunctions()) {
      if (function.name == word && Take(word)) return function;
      names.push_back(function.name);
    }
    if (word.empty()) Fail("a field, a value or a function is missing");
    Fail(fmt::format("{} is not among the template functions that millrace has", word), SuggestName(word, names));
  }

  std::optional<Term> ParseOperand() {
    Term term;
    if (Take("(")) {
      term = ParsePipeline();
      if (!Take(")")) Fail(") is missing");
    } else if (!rest().starts_with('.')) {
      term.constant = ParseConstant();
      return term.constant ? std::optional(std::move(term)) : std::nullopt;
    }
    while (Take(".") && !Word().empty()) {
      const std::string_view name = Word();
      if (!term.constant && term.function == nullptr && IsMethod(term.path, name)) {
        term.as_bytes = name == "Bytes";
        Take(name);
        break;
      }
      term.path.emplace_back(name);
      Take(name);
    }
    return term;
  }

  // Whether it is .String of the operation, or .Bytes of data. Fails if the record has no such field either.
  static bool IsMethod(const std::vector<std::string>& path, std::string_view name) {
    const bool in_payload = !path.empty() && path[0] == "Payload";
    if (path.size() == 1 && path[0] == "Metadata") return false;
    if (path.size() == (in_payload ? 2 : 1)) return name == (path[0] == "Operation" ? "String" : "Bytes");
    if (path.size() != (in_payload ? 1 : 0)) return false;
    using Names = std::vector<std::string_view>;
    const Names known =
        in_payload ? Names{"Before", "After"} : Names{"Position", "Operation", "Metadata", "Key", "Payload"};
    if (std::ranges::count(known, name) == 0) Fail(fmt::format("there is no field {}", name), SuggestName(name, known));
    return false;
  }

  std::optional<Value> ParseConstant() {
    const std::string_view word = Word();
    if (word == "nil" && Take(word)) return Value();
    if ((word == "true" || word == "false") && Take(word)) return Value(word == "true");
    if (rest().starts_with('"') || rest().starts_with('`')) return ParseString();
    const std::string_view number = rest().substr(0, rest().find_first_of(" \t\r\n|)}"));
    if (IsJsonNumber(number) && Take(number)) return Value::Number(std::string(number));
    return std::nullopt;
  }

  Value ParseString() {
    const std::string_view text = rest();
    size_t end = 1;
    while (end < text.size() && text[end] != text[0]) end += text[0] == '"' && text[end] == '\\' ? 2 : 1;
    if (end >= text.size()) Fail("this quote is never closed");
    Value string = text[0] == '`' ? Value(text.substr(1, end - 1)) : Value::Parse(text.substr(0, end + 1));
    at_ += end + 1;
    return string;
  }

  std::string_view text_;
  size_t at_ = 0;
  int depth_ = 0;
};

Value Evaluate(const Term& term, const Record& record);

// To Go the metadata is a map of strings, in which `index` finds an empty one under a missing key.
bool IsIndexOfMetadata(const Term& call) {
  return call.function->name == "index" && call.arguments[0].path == std::vector<std::string>{"Metadata"};
}

Value Call(const Term& term, const Record& record) {
  std::vector<Value> arguments;
  arguments.reserve(term.arguments.size());
  const bool is_logic = term.function->call == nullptr;
  for (const Term& argument : term.arguments) {
    arguments.push_back(Evaluate(argument, record));
    if (is_logic && IsTruthy(arguments.back()) == (term.function->name == "or")) break;
  }
  try {
    Value result = is_logic ? std::move(arguments.back()) : term.function->call(arguments);
    return result.is_null() && IsIndexOfMetadata(term) ? "" : std::move(result);
  } catch (const Error& error) {
    throw Error(Fault::kBadRecord, fmt::format("{}: {}", term.function->name, error.what()), error.hint());
  }
}

Value Evaluate(const Term& term, const Record& record) {
  const Value result = term.function != nullptr ? Call(term, record) : Value();
  const Value* value = term.function != nullptr ? &result : term.constant ? &*term.constant : &record.fields();
  if (value == &record.fields() && term.path.empty()) return record.ToOpenCdc();
  for (const std::string& name : term.path) {
    if (!IsObject(*value) && !value->is_null()) {
      throw Error(Fault::kBadRecord, fmt::format("the field {} is looked for in data that is not structured", name),
                  "put a json.decode before it");
    }
    value = &(*value)[name];
  }
  return term.as_bytes && IsObject(*value) ? GoJson(*value) : *value;
}

void Write(const Pieces& pieces, const Record& record, bool is_url, std::string& out) {
  for (const GoTemplate::Piece& piece : pieces) {
    if (!piece.term) {
      out += piece.text;
      continue;
    }
    const Value value = Evaluate(*piece.term, record);
    if (piece.is_choice) {
      Write(IsTruthy(value) ? piece.then : piece.otherwise, record, is_url, out);
      continue;
    }
    const std::string text = value.is_null() ? "<no value>" : Printed(value);
    const bool is_encoded = piece.term->function != nullptr && piece.term->function->name == "urlquery";
    if (is_url && (value.is_null() || text == "." || text == "..")) {
      throw Error(Fault::kBadRecord, Quoted(text) + " cannot be a part of a URL");
    }
    out += is_url && !is_encoded && !out.empty() ? PercentEncode(text) : text;
  }
}

}  // namespace

GoTemplate::GoTemplate() : pieces_(std::make_shared<const Pieces>()) {}

GoTemplate::GoTemplate(const ConfigNode& source, Problems& problems) : GoTemplate() {
  Parser parser(source.text);
  try {
    pieces_ = std::make_shared<const Pieces>(parser.Parse());
  } catch (const Error& error) {
    problems.Add(source.PlaceOf(parser.at()), error.what(), error.hint());
  }
}

std::string GoTemplate::Render(const Record& record) const {
  std::string text;
  Write(*pieces_, record, /*is_url=*/false, text);
  return text;
}

std::string GoTemplate::RenderUrl(const Record& record) const {
  std::string text;
  Write(*pieces_, record, /*is_url=*/true, text);
  return text;
}

bool GoTemplate::Holds(const Record& record) const {
  const std::string text = Render(record);
  if (const std::optional<bool> holds = ParseGoBoolean(Trim(text))) return *holds;
  throw Error(Fault::kBadRecord, fmt::format("the condition gives {}, not true or false", Quoted(text)));
}

}  // namespace millrace::conduit

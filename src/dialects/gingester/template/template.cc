#include "dialects/gingester/template/template.h"

#include <algorithm>
#include <optional>

#include "base/text.h"
#include "data/json.h"
#include "dialects/gingester/key.h"
#include "dialects/gingester/template/nodes.h"
#include "dialects/gingester/template/parser.h"

namespace millrace::gingester {
namespace {

using expr::Evaluation;
using expr::NodePtr;
using Syntax = Template::Syntax;

enum class Flow { kGoOn, kBreak, kContinue };
using Statement = std::function<Flow(Evaluation& run, std::string& out)>;

struct Token {
  enum class Kind { kText, kValue, kTag };

  Kind kind;
  std::string text;  // Or a tag's name, with "/" before it if it closes, and "@" if it is a macro's.
  size_t at = 0;
  NodePtr value;
  std::vector<std::pair<std::string, NodePtr>> names;  // What it assigns, or its loop variables.
};

// Text comes as one token for each line or part of one.
class Tokenizer {
 public:
  Tokenizer(Scanner& scanner, bool has_tags)
      : in_(scanner),
        has_tags_(has_tags),
        is_angle_(scanner.syntax == Syntax::kAngle),
        open_(is_angle_ ? "<" : "["),
        close_(is_angle_ ? ">" : "]") {}

  std::vector<Token> Run() {
    for (size_t text_start = 0;;) {
      in_.at = std::min(in_.text.find_first_of("$<[", in_.at), in_.text.size());
      const std::string_view rest = in_.rest();
      const bool is_value = rest.starts_with(is_angle_ ? "${" : "[=");
      if (!rest.empty() && !is_value && !AtTag()) {
        ++in_.at;
        continue;
      }
      AddText(in_.text.substr(text_start, in_.at - text_start));
      if (rest.empty()) break;
      if (is_value) {
        Interpolation();
      } else {
        Tag();
      }
      text_start = in_.at;
    }
    DropLinesOfTags();
    return std::move(tokens_);
  }

 private:
  bool AtTag() const {
    std::string_view rest = in_.rest();
    if (!has_tags_ || !rest.starts_with(open_)) return false;
    rest.remove_prefix(rest.substr(1).starts_with('/') ? 2 : 1);
    return rest.starts_with("#--") ||
           (rest.size() > 1 && (rest[0] == '#' || rest[0] == '@') && std::isalpha(static_cast<uint8_t>(rest[1])) != 0);
  }

  void AddText(std::string_view text) {
    for (size_t size = 0; !text.empty(); text.remove_prefix(size)) {
      size = std::min(text.find('\n'), text.size() - 1) + 1;
      tokens_.push_back({Token::Kind::kText, std::string(text.substr(0, size))});
    }
  }

  void Interpolation() {
    const size_t start = in_.at += 2;
    NodePtr value = ParseExpression(in_, false);
    tokens_.push_back(
        {Token::Kind::kValue, std::string(in_.text.substr(start, in_.at - start)), start, std::move(value)});
    in_.Require(is_angle_ ? "}" : "]");
  }

  // Returns what it passed over, without `end`.
  std::string_view SkipThrough(const std::string& end) {
    const std::string_view passed = in_.rest().substr(0, in_.rest().find(end));
    if (passed.size() == in_.rest().size()) in_.Mistake(end + " is missing");
    in_.at += passed.size() + end.size();
    return passed;
  }

  void Assignments(Token& tag) {
    for (std::string name; !(name = in_.Name()).empty(); in_.Accept(",")) {
      std::string sum;  // What `x += 1` or `x++` stands for.
      if (in_.Sees("++") || in_.Sees("--")) {
        sum = fmt::format("{} {} 1", name, in_.rest()[0]);
        in_.at += 2;
      } else if (in_.Sees("+=") || in_.Sees("-=") || in_.Sees("*=") || in_.Sees("/=")) {
        const size_t start = in_.at += 2;
        ParseExpression(in_, true);
        sum = fmt::format("{} {} ({})", name, in_.text[start - 2], in_.text.substr(start, in_.at - start));
      }
      Scanner spelt_out(sum, in_.syntax);
      tag.names.emplace_back(name, !sum.empty()      ? ParseExpression(spelt_out, false)
                                   : in_.Accept("=") ? ParseExpression(in_, true)
                                                     : nullptr);
    }
  }

  void Tag() {
    Token tag{Token::Kind::kTag, "", in_.at++};
    if (in_.Accept("#--")) {
      SkipThrough("--" + close_);
      return tokens_.push_back(std::move(tag));
    }
    if (in_.Accept("/")) tag.text = "/";
    in_.Accept("#");
    tag.text += AsciiLower(in_.Name());
    if (tag.text == "if" || tag.text == "elseif" || tag.text == "list") tag.value = ParseExpression(in_, true);
    if (tag.text == "list") in_.Require("as");
    if (tag.text == "global") tag.text = "assign";
    const bool is_macro = !is_angle_ && (tag.text == "@default" || tag.text == "@kwargs");
    constexpr std::string_view kKnown = " if elseif else list sep break continue assign noparse ";
    if (!is_macro &&
        kKnown.find(fmt::format(" {} ", tag.text.substr(tag.text[0] == '/' ? 1 : 0))) == std::string_view::npos) {
      in_.at = tag.at;
      in_.Mistake(fmt::format("the directive {} is not supported", tag.text));
    }
    if (tag.text == "list" || tag.text == "assign" || tag.text == "@default") Assignments(tag);
    in_.Accept("/");
    in_.Require(close_);
    if (tag.text != "noparse") return tokens_.push_back(std::move(tag));
    tokens_.push_back({Token::Kind::kTag});
    AddText(SkipThrough(open_ + "/#noparse" + close_));
    tokens_.push_back({Token::Kind::kTag});
  }

  void DropLinesOfTags() {
    const auto is_tag = [](const Token& token) { return token.kind == Token::Kind::kTag; };
    const auto is_blank = [](const Token& token) {
      return token.kind == Token::Kind::kText && Trim(token.text).empty();
    };
    for (auto line = tokens_.begin(), end = line; line != tokens_.end(); line = end) {
      end = std::find_if(line, tokens_.end(), [](const Token& token) {
        return token.kind == Token::Kind::kText && token.text.ends_with('\n');
      });
      if (end != tokens_.end()) ++end;
      const auto prints = [&](const Token& token) {
        return token.text == "@kwargs" || (!is_tag(token) && !is_blank(token));
      };
      if (std::none_of(line, end, is_tag) || std::any_of(line, end, prints)) continue;
      for (const auto edge : {line, end - 1}) {
        if (is_blank(*edge)) edge->text.clear();
      }
    }
  }

  Scanner& in_;
  const bool has_tags_;
  const bool is_angle_;
  const std::string open_;
  const std::string close_;
  std::vector<Token> tokens_;
};

Statement Always(std::function<void(Evaluation&, std::string&)> action) {
  return [action = std::move(action)](Evaluation& run, std::string& out) {
    action(run, out);
    return Flow::kGoOn;
  };
}

class Compiler {
 public:
  Compiler(std::string_view text, Syntax syntax, bool has_tags)
      : in_(text, syntax), tokens_(Tokenizer(in_, has_tags).Run()) {}

  bool is_constant() const {
    return std::ranges::all_of(
        tokens_, [](const Token& token) { return token.kind == Token::Kind::kText || token.text.empty(); });
  }

  Statement All() {
    Statement all = Block();
    if (next_ < tokens_.size()) Mistake(tokens_[next_], "this belongs to no open directive");
    return all;
  }

 private:
  [[noreturn]] void Mistake(const Token& token, std::string_view message) {
    in_.at = token.at;
    in_.Mistake(message);
  }

  const Token* Accept(std::string_view tag) {
    const bool fits = next_ < tokens_.size() && tokens_[next_].text == tag;
    return fits ? &tokens_[next_++] : nullptr;
  }

  void Close(const Token& tag) {
    if (Accept("/" + tag.text) == nullptr) Mistake(tag, "this is never closed");
  }

  // Up to a tag that ends it.
  Statement Block() {
    constexpr size_t kDeepest = 200;
    if (++in_.depth > kDeepest) Mistake(tokens_[next_ - 1], "this is nested too deeply");
    std::vector<Statement> statements;
    while (next_ < tokens_.size()) {
      const Token& token = tokens_[next_];
      if (token.kind == Token::Kind::kTag && (token.text.starts_with('/') || token.text.starts_with("else"))) break;
      ++next_;
      if (!token.text.empty()) statements.push_back(One(token));
    }
    --in_.depth;
    return [statements = std::move(statements)](Evaluation& run, std::string& out) {
      for (const Statement& statement : statements) {
        if (const Flow flow = statement(run, out); flow != Flow::kGoOn) return flow;
      }
      return Flow::kGoOn;
    };
  }

  Statement One(const Token& token) {
    if (token.kind == Token::Kind::kText) {
      return Always([text = token.text](Evaluation&, std::string& out) { out += text; });
    }
    if (token.kind == Token::Kind::kValue) {
      return Always([token](Evaluation& run, std::string& out) {
        const Cell cell = Evaluate(*token.value, run);
        if (cell.is_null()) throw Thrown("InvalidReferenceException", token.text + " is missing or null");
        expr::CheckTextSize(out.size());
        out += cell.text();
      });
    }
    if (token.text == "if") return If(token);
    if (token.text == "list") return List(token);
    if (token.text == "assign" || token.text == "@default") return Assign(token);
    if (token.text == "@kwargs") return Always(PrintVariables);
    if (loops_ == 0) Mistake(token, "this belongs in a list");
    if (token.text != "sep") {
      return
          [flow = token.text == "break" ? Flow::kBreak : Flow::kContinue](Evaluation&, std::string&) { return flow; };
    }
    Statement separator = Block();
    Accept("/sep");
    return [separator](Evaluation& run, std::string& out) {
      const Model::Variable& loop = Model::Of(run).loops.back();
      return loop.index + 1 < loop.size ? separator(run, out) : Flow::kGoOn;
    };
  }

  static void PrintVariables(Evaluation& run, std::string& out) {
    JsonBuilder all;
    all.StartObject();
    for (const Model::Variable& variable : Model::Of(run).assigned) all.Add(variable.name, variable.value);
    out += ReplaceAll(all.Finish(run.arena()).text(), "\\", "\\\\");
  }

  Statement If(const Token& tag) {
    std::vector<std::pair<NodePtr, Statement>> cases;
    for (const Token* branch = &tag; branch != nullptr; branch = Accept("elseif")) {
      cases.emplace_back(branch->value, Block());
    }
    if (Accept("else") != nullptr) cases.emplace_back(nullptr, Block());
    Close(tag);
    return [cases](Evaluation& run, std::string& out) {
      for (const auto& [condition, body] : cases) {
        if (!condition || IsTrue(*condition, run)) return body(run, out);
      }
      return Flow::kGoOn;
    };
  }

  Statement List(const Token& tag) {
    if (tag.names.empty() || tag.names.size() > 2) Mistake(tag, "a list has one loop variable, and a map two");
    ++loops_;
    Statement body = Block();
    --loops_;
    Statement otherwise = Accept("else") != nullptr ? Block() : nullptr;
    Close(tag);
    return [tag, body, otherwise](Evaluation& run, std::string& out) {
      const Cell all = Evaluate(*tag.value, run);
      const bool has_keys = tag.names.size() == 2;
      if (has_keys ? !all.is_object() : !all.is_array()) {
        Fail(fmt::format("{} is not a {}", Quoted(all.text()), has_keys ? "map" : "list"));
      }
      std::vector<Model::Variable>& loops = Model::Of(run).loops;
      const size_t size = JsonSize(all, run.arena());
      const size_t outer = loops.size();
      Flow flow = Flow::kGoOn;
      JsonCursor child(all, run.arena());
      for (size_t index = 0; flow != Flow::kBreak && child.Next(); ++index) {
        if (has_keys) loops.push_back({tag.names[0].first, Cell::Of(Kind::kText, child.name()), index, size});
        loops.push_back({tag.names.back().first, TidyPart(child.value(), run.arena()), index, size});
        flow = body(run, out);
        loops.resize(outer);
      }
      return size == 0 && otherwise ? otherwise(run, out) : Flow::kGoOn;
    };
  }

  Statement Assign(const Token& tag) {
    if (tag.text == "assign" && tag.names.size() == 1 && !tag.names[0].second) {
      Statement body = Block();
      Close(tag);
      return Always([name = tag.names[0].first, body](Evaluation& run, std::string&) {
        std::string text;
        body(run, text);
        Model::Of(run).Assign(name, Cell::Copy(Kind::kText, text, run.arena()));
      });
    }
    if (std::ranges::any_of(tag.names, [](const auto& each) { return !each.second; })) {
      Mistake(tag, "a value is missing");
    }
    return Always([names = tag.names, replaces = tag.text == "assign"](Evaluation& run, std::string&) {
      Model& model = Model::Of(run);
      for (const auto& [name, value] : names) {
        const Model::Variable* old = model.Find(name);
        const bool is_set = old != nullptr ? !old->value.is_null() : !Key(name).Find(model.context).is_null();
        if (replaces || !is_set) model.Assign(name, Evaluate(*value, run));
      }
    });
  }

  Scanner in_;
  const std::vector<Token> tokens_;
  size_t next_ = 0;
  size_t loops_ = 0;
};

}  // namespace

NodePtr ParseInterpolated(std::string_view text, Syntax syntax) {
  return MakeNode([all = Compiler(text, syntax, /*has_tags=*/false).All()](Evaluation& run) {
    std::string out;
    all(run, out);
    return Cell::Copy(Kind::kText, out, run.arena());
  });
}

struct Template::Impl {
  std::string Render(const Context& context, const Item& in, const JsonTree* variables) const {
    thread_local Arena arena;
    thread_local Batch one_row;
    arena.Reset();
    one_row.Reset(arena, Batch::Shape::kWhole, 1);
    Model model(context, in);
    if (variables != nullptr) {
      for (const auto& [name, value] : variables->children()) model.Assign(name, TidyPart(value->ToCell(arena), arena));
    }
    std::vector<RowError> errors;
    Evaluation run(one_row, model, errors);
    std::string out;
    all(run, out);
    return out;
  }

  Statement all;
  std::optional<std::string> constant;
};

Template::Template(std::string_view text, Syntax syntax) {
  Compiler compiler(text, syntax, /*has_tags=*/true);
  auto impl = std::make_shared<Impl>(compiler.All());
  if (compiler.is_constant()) impl->constant = impl->Render(nullptr, {}, nullptr);
  impl_ = std::move(impl);
}

const std::string* Template::constant() const { return impl_->constant ? &*impl_->constant : nullptr; }

std::string Template::Render(const Context& context, const Item& in, const JsonTree* variables) const {
  return impl_->constant ? *impl_->constant : impl_->Render(context, in, variables);
}

}  // namespace millrace::gingester

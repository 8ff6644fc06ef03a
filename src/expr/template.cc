#include "expr/template.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/bytes.h"
#include "base/text.h"
#include "base/utf8.h"
#include "expr/parser.h"
#include "net/percent.h"

namespace millrace {
namespace {

bool IsControl(char c) { return (static_cast<unsigned char>(c) < ' ' && c != '\t') || c == 0x7f; }

}  // namespace

struct Template::Impl {
  void AppendValue(size_t index, Cell value, Buffer& out) const {
    const std::string base64 = value.kind == Kind::kBytes ? Base64(value.text()) : "";
    const std::string_view text = value.is_null() ? "" : value.kind == Kind::kBytes ? base64 : value.text();
    expr::CheckTextSize(out.size() + text.size());
    if (escaping == Escaping::kUrlComponent) {
      if (index < values_in_path && (text.empty() || text == "." || text == "..")) {
        Refuse(index, value, "which cannot be part of the path of a URL");
      }
      return out.Append(PercentEncode(text));
    }
    if (escaping == Escaping::kHeaderValue && std::ranges::any_of(text, IsControl)) {
      Refuse(index, value, "and a header cannot hold a control character");
    }
    if (escaping == Escaping::kPartOfName && text.empty()) Refuse(index, value, "which would leave a gap in the name");
    out.Append(text);
  }

  [[noreturn]] void Refuse(size_t index, Cell value, std::string_view why) const {
    const std::vector<expr::RecordUse>& uses = parsed.expressions[index].record_uses;
    const std::string name = parsed.expressions[index].is_field ? uses.back().field : "a value";
    throw Error(Fault::kBadRecord,
                fmt::format("{} is {}, {}", name, value.is_null() ? "null" : Quoted(value.text()), why));
  }

  std::string source;
  expr::ParsedTemplate parsed;
  Escaping escaping = Escaping::kNone;
  size_t values_in_path = 0;  // Those before any "?".
};

Template::Template() : impl_(std::make_shared<const Impl>()) {}

Template Template::Compile(const ConfigNode& source, Escaping escaping, Problems& problems) {
  Impl impl{source.text, expr::ParseTemplate(source, problems), escaping};
  if (!IsUtf8(source.text)) problems.Add(source.place, "this is not UTF-8 text", "save the flow as UTF-8");
  const auto has_query = [](const std::string& text) { return text.find('?') != std::string::npos; };
  impl.values_in_path = std::ranges::find_if(impl.parsed.texts, has_query) - impl.parsed.texts.begin();
  Template result;
  result.impl_ = std::make_shared<const Impl>(std::move(impl));
  return result;
}

const std::string& Template::text() const { return impl_->source; }

const std::string& Template::prefix() const { return impl_->parsed.texts.front(); }

bool Template::is_constant() const { return impl_->parsed.expressions.empty(); }

const Cell* Template::Render(const Batch& batch, const RecordContext& context, std::vector<RowError>& errors) const {
  expr::Evaluation run(batch, context, errors);
  std::vector<expr::Column> columns;
  for (const expr::Parsed& part : impl_->parsed.expressions)
    columns.push_back(part.root->Evaluate(run, batch.selection()));

  Cell* cells = run.NewCells();
  const Cell fixed = Cell::Copy(Kind::kText, prefix(), run.arena());
  Buffer rendered;
  for (const Row row : batch.selection()) {
    cells[row] = fixed;
    if (columns.empty()) continue;
    try {
      rendered.Clear();
      rendered.Append(prefix());
      for (size_t i = 0; i < columns.size(); ++i) {
        impl_->AppendValue(i, columns[i][row], rendered);
        rendered.Append(impl_->parsed.texts[i + 1]);
      }
      cells[row] = Cell::Copy(Kind::kText, rendered.view(), run.arena());
    } catch (const Error& error) {
      errors.push_back({row, error.Describe()});
    }
  }
  run.SortErrors();
  return cells;
}

}  // namespace millrace

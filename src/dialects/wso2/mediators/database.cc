#include <fmt/core.h>

#include <map>

#include "base/bytes.h"
#include "base/error.h"
#include "base/text.h"
#include "config/report.h"
#include "config/spec.h"
#include "dialects/wso2/mediators/catalog.h"
#include "dialects/wso2/mediators/jdbc.h"
#include "steps/sql/client.h"

namespace millrace::wso2 {
namespace {

struct Parameter {
  Expression value;
  const JdbcType* type;
};

struct Statement {
  Place place;
  std::string sql;
  std::vector<Parameter> parameters;
  std::vector<std::pair<std::string, std::string>> results;  // A property, and a column's name or number.
};

// A worker's connections, by URL. They are made when first used.
using Connections = std::map<std::string, std::unique_ptr<SqlClient>>;

Cell ValueOf(const Parameter& parameter, Message& message, Arena& arena, const Place& place) {
  const std::string text = parameter.value.Text(message);
  if (text.empty()) return Cell::Null();
  if (parameter.type->kind == Kind::kText) return Cell::Copy(Kind::kText, text, arena);
  if (const std::optional<Cell> cell = ParseJdbcValue(*parameter.type, text, arena)) return *cell;
  RaiseFault(place, fmt::format("{} is not a value of the type {}", Quoted(text), parameter.type->name));
}

// By number from 1, or by name in any letter case.
std::optional<size_t> FindColumn(const std::vector<std::string_view>& columns, std::string_view wanted) {
  for (size_t i = 0; i < columns.size(); ++i) {
    if (wanted == std::to_string(i + 1) || EqualsIgnoringCase(columns[i], wanted)) return i;
  }
  return std::nullopt;
}

class DatabaseMediator {
 public:
  DatabaseMediator(const Element& element, Compiler& compiler)
      : is_lookup_(element.name == "dblookup"),
        in_one_transaction_(element.IsTrue("useTransaction")),
        connections_(&compiler.Local<Connections>()) {
    compiler.Allow(element, {"useTransaction"}, {"connection", "statement"});
    if (const Element* connection = compiler.RequiredChild(element, "connection")) {
      compiler.Allow(*connection, {}, {"pool"});
      if (const Element* pool = compiler.RequiredChild(*connection, "pool")) ReadPool(*pool, compiler);
    }
    compiler.RequiredChild(element, "statement");
    for (const Element& child : element.children) {
      if (child.name == "statement") ReadStatement(child, compiler);
    }
  }

  bool operator()(Message& message) const {
    const size_t together = in_one_transaction_ && !is_lookup_ ? statements_.size() : 1;
    for (size_t first = 0; first < statements_.size(); first += together) {
      Run(std::span(statements_).subspan(first, together), message);
    }
    return true;
  }

 private:
  void ReadPool(const Element& pool, Compiler& compiler) {
    if (const Element* name = pool.Child("dsName")) {
      return compiler.Refuse(name->place, "a data source that is looked up by name is not supported",
                             "give its <url>, <user> and <password> here");
    }
    compiler.Allow(pool, {}, {"driver", "url", "user", "password", "property"});
    for (const Element& child : pool.children) {
      if (child.name != "property" || !compiler.checking()) continue;
      WarnAt(child.place, fmt::format("{} has no effect: each worker has one connection", child.Attribute("name")));
    }
    const auto text_of = [&](std::string_view name) -> std::string {
      const Element* child = pool.Child(name);
      if (child == nullptr) return "";
      compiler.Allow(*child, {"key"});
      if (const ConfigNode* key = child->Find("key")) return std::string(Trim(compiler.Resource(*key)));
      return compiler.project()
          .Substitute(ConfigNode::Scalar(pool.ChildText(name), child->place), compiler.problems())
          .text;
    };
    const Element* url = compiler.RequiredChild(pool, "url");
    if (url == nullptr) return;
    Reporting(url->place, compiler.problems(), [&] {
      source_ = TranslateJdbcUrl(text_of("url"), text_of("user"), text_of("password"));
      connect_ = MakeSqlConnector({.url = source_.url}, compiler.project().locator(), compiler.project().stop());
    });
  }

  void ReadStatement(const Element& element, Compiler& compiler) {
    is_lookup_ ? compiler.Allow(element, {}, {"sql", "parameter", "result"})
               : compiler.Allow(element, {}, {"sql", "parameter"});
    Statement statement{.place = element.place};
    std::vector<const JdbcType*> types;
    for (const Element& child : element.children) {
      if (child.name == "parameter") {
        compiler.Allow(child, {"value", "expression", "type"});
        types.push_back(&JdbcTypeNamed(compiler.Required(child, "type"), compiler.problems()));
        statement.parameters.push_back({compiler.ValueOrExpression(child), types.back()});
      } else if (child.name == "result") {
        compiler.Allow(child, {"name", "column"});
        statement.results.emplace_back(compiler.Required(child, "name").text, compiler.Required(child, "column").text);
      }
    }
    if (const Element* sql = compiler.RequiredChild(element, "sql")) {
      Reporting(sql->place, compiler.problems(),
                [&] { statement.sql = NumberPlaceholders(Trim(sql->text), types, source_); });
    }
    statements_.push_back(std::move(statement));
  }

  void Run(std::span<const Statement> statements, Message& message) const {
    arena_->Reset();
    std::vector<SqlCall> calls;
    for (const Statement& statement : statements) {
      SqlCall& call = calls.emplace_back(SqlCall{statement.sql});
      for (const Parameter& parameter : statement.parameters) {
        call.parameters.push_back(ValueOf(parameter, message, *arena_, statement.place));
      }
    }
    std::unique_ptr<SqlClient>& client = (*connections_)[source_.url];
    if (!client) client = connect_();
    std::vector<SqlAnswer> answers;
    try {
      answers = client->Run(calls, *arena_);
    } catch (const Error& error) {
      if (error.fault() != Fault::kBadRecord) throw;
      RaiseFault(statements[0].place, error.what());
    }
    SetResults(statements[0], answers[0], message);
  }

  static void SetResults(const Statement& statement, const SqlAnswer& answer, Message& message) {
    for (const auto& [property, name] : statement.results) {
      const std::optional<size_t> column = FindColumn(answer.columns, name);
      if (!column) {
        throw Error(Fault::kUsage,
                    fmt::format("{}: the result has no column {}", FileAndLine(statement.place), Quoted(name)),
                    SuggestName(name, answer.columns));
      }
      if (answer.row.empty() || answer.row[*column].is_null()) continue;
      const Cell value = answer.row[*column];
      message.properties().SetText(property, value.kind == Kind::kBytes ? Base64(value.text()) : value.text());
    }
  }

  bool is_lookup_;
  bool in_one_transaction_;
  Connections* connections_;
  JdbcSource source_;
  SqlConnector connect_;
  std::vector<Statement> statements_;
  std::shared_ptr<Arena> arena_ = std::make_shared<Arena>();
};

}  // namespace

Mediator CompileDatabase(const Element& element, Compiler& compiler) { return DatabaseMediator(element, compiler); }

}  // namespace millrace::wso2

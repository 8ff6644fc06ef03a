#include "steps/sql.h"

#include <fmt/core.h>

#include "base/text.h"
#include "data/selection.h"
#include "expr/expression.h"
#include "expr/field.h"
#include "steps/found_row.h"
#include "steps/rows.h"
#include "steps/sql/client.h"

namespace millrace {
namespace {

struct SqlStepOptions {
  SqlConnector connect;
  std::string statement;
  std::vector<Expression> parameters;
  Missing missing = Missing::kKeep;
};

class SqlStep final : public Step {
 public:
  explicit SqlStep(SqlStepOptions options) : options_(std::move(options)) {}

  void Process(Batch& batch, Outlet& out) override {
    if (!client_) client_ = options_.connect();
    std::vector<const Cell*> parameters;
    std::vector<RowError> errors;
    for (const Expression& parameter : options_.parameters) {
      parameters.push_back(parameter.Evaluate(batch, out, errors));
      RejectRows(batch, errors, out);
    }
    std::vector<SqlCall> calls;
    for (const Row row : batch.selection()) {
      SqlCall& call = calls.emplace_back(SqlCall{options_.statement});
      for (const Cell* cells : parameters) call.parameters.push_back(cells[row]);
    }

    answers_.assign(batch.rows(), {});
    errors.clear();
    if (!calls.empty()) Call(calls, batch.selection(), out.arena(), errors);
    RejectRows(batch, errors, out);
    if (batch.selection().empty()) return;
    const std::vector<std::string_view> columns = answers_[batch.selection().front()].columns;
    if (!columns.empty()) {
      RejectRows(batch, NonObjects(batch, "a statement that returns columns"), out);
      SortOut(batch, parameters, out);
      for (size_t column = 0; column < columns.size(); ++column) Attach(columns[column], column, batch, out);
    }
    out.Emit(batch);
  }

 private:
  // All in one transaction, or else in halves, until each refused record stands alone.
  void Call(std::span<const SqlCall> calls, std::span<const Row> rows, Arena& arena, std::vector<RowError>& errors) {
    try {
      std::vector<SqlAnswer> answers = client_->Run(calls, arena);
      for (size_t i = 0; i < rows.size(); ++i) answers_[rows[i]] = std::move(answers[i]);
      return;
    } catch (const Error& error) {
      if (error.fault() != Fault::kBadRecord) throw;
      if (rows.size() == 1) return errors.push_back({rows[0], error.Describe()});
    }
    const size_t half = rows.size() / 2;
    Call(calls.first(half), rows.first(half), arena, errors);
    Call(calls.subspan(half), rows.subspan(half), arena, errors);
  }

  // Takes out the records that got several rows, or none.
  void SortOut(Batch& batch, const std::vector<const Cell*>& parameters, Outlet& out) const {
    std::vector<Row> gone;
    for (const Row row : batch.selection()) {
      const SqlAnswer& answer = answers_[row];
      if (!answer.has_more_rows && (!answer.row.empty() || options_.missing == Missing::kKeep)) continue;
      gone.push_back(row);
      if (answer.row.empty() && options_.missing == Missing::kDrop) continue;
      std::string values;
      for (size_t i = 0; i < parameters.size(); ++i) {
        const Cell value = parameters[i][row];
        values +=
            fmt::format("{} ${} = {}", i == 0 ? " for" : ",", i + 1, value.is_null() ? "null" : Quoted(value.text()));
      }
      out.Reject(batch, row,
                 answer.row.empty() ? "the database has no row" + values
                                    : Error(Fault::kBadRecord, "the database has more than one row" + values,
                                            "add ORDER BY and LIMIT 1, or gather them into a JSON array")
                                          .Describe());
    }
    Deselect(batch.selection(), gone);
  }

  void Attach(std::string_view name, size_t column, Batch& batch, Outlet& out) const {
    SetFoundField(FieldName(std::string(name), FieldName::Presence::kOptional), batch, out, [&](Row row) {
      const std::vector<Cell>& found = answers_[row].row;
      return column < found.size() ? std::optional(found[column]) : std::nullopt;
    });
  }

  SqlStepOptions options_;
  std::unique_ptr<SqlClient> client_;
  std::vector<SqlAnswer> answers_;  // By row.
};

StepPlan Build(const Settings& settings, BuildContext& context) {
  const bool is_query = settings.Has("query");
  if (is_query == settings.Has("statement")) {
    settings.problems().Add(settings.place(), "sql needs either a query or a statement",
                            "query for a SELECT, statement for anything that writes");
  }
  const std::string missing = settings.Has("missing") ? settings.Text("missing") : is_query ? "reject" : "keep";
  SqlStepOptions options{.statement = settings.Text(is_query ? "query" : "statement"),
                         .missing = MissingNamed(missing)};
  const ConfigNode parameters = settings.Node("params");
  if (parameters.type == ConfigNode::Type::kList) {
    for (const ConfigNode& item : parameters.children)
      options.parameters.push_back(Expression::Compile(item, settings.problems()));
  } else if (settings.Has("params")) {
    options.parameters.push_back(Expression::Compile(parameters, settings.problems()));
  }
  try {
    options.connect =
        MakeSqlConnector({settings.Text("url"), is_query, settings.Interval("timeout")}, context.locator, context.stop);
  } catch (const Error& error) {
    if (settings.Has("url")) settings.Refuse("url", error.what(), error.hint());
  }
  constexpr size_t kCallsInATransaction = 512;
  return {.make = [options] { return std::make_unique<SqlStep>(options); },
          .ordered = !is_query,
          .pacing = {.batch_records = kCallsInATransaction}};
}

}  // namespace

const StepComponent& SqlComponent() {
  using enum OptionType;
  static const StepComponent component{
      {.name = "sql",
       .summary =
           "Runs SQL for each record, and adds the columns of the row that it returns. What it writes, it writes "
           "at least once: see docs/sql.md.",
       .options =
           {{.name = "url",
             .type = kText,
             .help = "postgresql://user:password@host:port/database, or sqlite: and the path of a database.",
             .required = true},
            {"query", kText, "A SELECT. It cannot write, and runs on all cores."},
            {"statement", kText, "In place of `query`: any one statement. It runs in the order of the file."},
            {"params", kAny, "A list of expressions, whose values are bound to $1, $2 and so on."},
            {.name = "missing",
             .type = kChoice,
             .help =
                 "What becomes of a record that gets no row. By default a query rejects it, and a statement keeps it.",
             .choices = {"reject", "keep", "drop"}},
            {"timeout", kDuration, "The longest wait for the server, or for a lock.", "60s"}},
       .example = "sql: {url: 'sqlite:shop.db', query: 'select title from products where sku = $1', params: [sku]}"},
      &Build};
  return component;
}

}  // namespace millrace

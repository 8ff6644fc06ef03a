// JDBC's transformers, on SQLite and PostgreSQL.

#include <algorithm>
#include <map>
#include <mutex>

#include "base/log.h"
#include "base/text.h"
#include "dialects/gingester/catalog.h"
#include "engine/circuit/streams.h"
#include "expr/regex.h"
#include "net/postgres.h"
#include "steps/sql/drivers.h"
#include "steps/sql/jdbc.h"

namespace millrace::gingester {
namespace {

// The rows of a result, on disk if they are many, so that the connection is free while they are emitted.
class Rows {
 public:
  void Add(std::span<const Cell> row) {
    std::string bytes;
    for (const Cell cell : row) {
      bytes.append(1, static_cast<char>(cell.kind))
          .append(reinterpret_cast<const char*>(&cell.size), sizeof cell.size)
          .append(cell.text());
    }
    pipe_.writer->Write(bytes);
    ++left_;
  }

  // By column name, or first by table. Null after the last.
  Item Next(bool by_table = false) {
    if (left_ == 0) return {};
    --left_;
    const Item row = Item::Map(Dictionary());
    for (const SqlColumn& column : columns) {
      Item* table =
          by_table ? &row.dictionary()[Item::Text(column.table.empty() ? "__calculated__" : column.table)] : nullptr;
      if (table != nullptr && table->is_null()) *table = Item::Map(Dictionary());
      (table != nullptr ? *table : row).dictionary()[Item::Text(column.name)] = NextValue();
    }
    return row;
  }

  std::vector<SqlColumn> columns;

 private:
  Item NextValue() {
    circuit::Input& input = pipe_.reader.input();
    uint32_t size = 0;
    const std::string_view head = input.Peek(1 + sizeof size);
    const auto kind = static_cast<Kind>(head[0]);
    std::memcpy(&size, &head[1], sizeof size);
    input.Skip(1 + sizeof size);
    const std::string_view text = input.Peek(size).substr(0, size);
    input.Skip(size);
    return FromJson(*JsonTree::Of(Cell::Of(kind == Kind::kJson ? Kind::kText : kind, text)));
  }

  circuit::Pipe pipe_ = circuit::MakePipe(Duration::zero());
  size_t left_ = 0;
};

class Database {
 public:
  // SQLite lets one connection write at a time, so all nodes share one for each file.
  static std::shared_ptr<Database> At(const std::string& url, const Stop& stop) {
    static std::mutex mutex;
    static std::map<std::string, std::weak_ptr<Database>> files;
    static std::shared_ptr<Database> in_memory;
    if (!url.starts_with("jdbc:sqlite:")) return std::make_shared<Database>(TranslateJdbcUrl(url, "", ""), stop);
    const std::lock_guard lock(mutex);
    if (url == "jdbc:sqlite:" || url.find(":memory:") != std::string::npos) {
      if (!in_memory) in_memory = std::make_shared<Database>(JdbcSource{"sqlite::memory:"}, stop);
      return in_memory;
    }
    std::shared_ptr<Database> shared = files[url].lock();
    if (!shared) files[url] = shared = std::make_shared<Database>(TranslateJdbcUrl(url, "", ""), stop);
    return shared;
  }

  Database(const JdbcSource& source, const Stop& stop) : is_postgres(source.is_postgres) {
    const SqlOptions options{.url = source.url, .timeout = std::chrono::hours(1), .creates = true};
    if (is_postgres) CheckPostgresUrl(source.url);
    client_ = is_postgres ? MakePostgresClient(options, stop)
                          : MakeSqliteClient(source.url.substr(source.url.find(':') + 1), options);
    if (!is_postgres) Run("PRAGMA foreign_keys = OFF");
  }

  Rows Run(const std::string& sql, const std::vector<Item>& values = {}) {
    Arena arena;
    SqlCall call{sql};
    for (const Item& value : values) {
      const Cell cell = ToJson(value)->ToCell(arena);
      call.parameters.push_back(cell.kind == Kind::kJson ? Cell::Of(Kind::kText, cell.text()) : cell);
    }
    Rows rows;
    const std::lock_guard lock(mutex_);
    try {
      rows.columns = client_->Stream(call, [&](std::span<const Cell> row) { rows.Add(row); });
    } catch (const Error& error) {
      throw Thrown("SQLException", error.what(), error.hint());
    }
    return rows;
  }

  // All of `work` or none. Inside a held transaction it becomes durable only with that.
  void Atomically(const std::function<void()>& work) {
    const std::lock_guard lock(mutex_);
    Run(holders_ > 0 ? "SAVEPOINT item" : "BEGIN");
    try {
      work();
      Run(holders_ > 0 ? "RELEASE item" : "COMMIT");
    } catch (const Error&) {
      RollBack();
      throw;
    }
  }

  void Hold() {
    const std::lock_guard lock(mutex_);
    if (holders_ == 0) Run("BEGIN");
    ++holders_;
  }

  void Release() {
    const std::lock_guard lock(mutex_);
    if (--holders_ == 0) Run("COMMIT");
  }

  const bool is_postgres;

 private:
  // It fails if the error before it has ended the transaction, and that error is the one to report.
  void RollBack() {
    try {
      Run(holders_ > 0 ? "ROLLBACK TO item" : "ROLLBACK");
      if (holders_ > 0) Run("RELEASE item");
    } catch (const Error& error) {
      LogDebug("cannot roll back: {}", error.what());
    }
  }

  std::recursive_mutex mutex_;
  std::unique_ptr<SqlClient> client_;
  size_t holders_ = 0;
};

// Runs SQL in which :some.key stands for a value of the context.
Rows RunBound(Database& database, std::string_view sql, const Context& context) {
  static const Regex reference(R"(\A:([A-Za-z_$^][\w$]*(?:\.\w+)*))");
  std::string numbered;
  std::vector<Item> values;
  Regex::Groups found;
  for (size_t size = 0; !sql.empty(); sql.remove_prefix(size)) {
    if (sql[0] == ':' && reference.Search(sql, &found)) {
      size = found[0].size();
      values.push_back(Key(found[1]).Find(context));
      numbered += fmt::format(" ${} ", values.size());
    } else {
      size = sql.starts_with("::") ? 2 : SqlTokenSize(sql, numbered.empty() ? ' ' : numbered.back());
      numbered += sql.substr(0, size);
    }
  }
  return database.Run(numbered, values);
}

enum CommitMode : size_t { kPerTransform, kPerStatement, kPerConnection };

CommitMode CommitModeOf(const Setup& s) {
  return static_cast<CommitMode>(
      s.Has("commitMode") ? s.Choice("commitMode", {"PER_TRANSFORM", "PER_STATEMENT", "PER_CONNECTION"}) : 0);
}

// Connects at a scope's first item, and gives `work` each.
Behaviour Connected(const Setup& s, std::function<void(Database&, V)> work) {
  const Text url = s.Has("url") ? s.Template("url") : Text(*JsonText("jdbc:sqlite:"));
  if (url.constant() != nullptr && !url.constant()->starts_with("jdbc:sqlite:")) {
    TranslateJdbcUrl(*url.constant(), "", "");
  }
  std::vector<Text> ddl;
  for (const Json& statement : s.List("ddl")) ddl.emplace_back(*statement);
  return [url, ddl, work = std::move(work), holds = CommitModeOf(s) == kPerConnection, &stop = s.stop,
          database = std::shared_ptr<Database>()](V v) mutable {
    if (v.finishing()) {
      if (database && holds) database->Release();
      return;
    }
    if (!database) {
      const std::shared_ptr<Database> opened = Database::At(url(v.scope, v.in), stop);
      for (const Text& statement : ddl) opened->Run(statement(v.scope, v.in));
      if (holds) opened->Hold();
      database = opened;
    }
    work(*database, v);
  };
}

Behaviour Dql(Setup& s) {
  return Connected(s, [dql = s.Template("dql"), is_flat = s.Flag("columnsOnly")](Database& database, V v) {
    const std::string sql = dql(v);
    Rows rows = RunBound(database, sql, v.context);
    size_t number = 0;
    for (Item row; !(row = rows.Next(!is_flat)).is_null(); circuit::HeedInterrupt()) {
      v.Emit(row, "description", Item::Text(fmt::format("{} :: {}", sql, number++)));
    }
  });
}

// A map, which is empty if the statement made no key.
Item RunForKeys(Database& database, std::string sql, const Context& context) {
  static const Regex inserts(R"((?i)\A\s*(insert|replace)\b)");
  static const Regex returns(R"((?i)\breturning\b)");
  const bool makes_keys = inserts.Search(sql) && !returns.Search(sql);
  if (makes_keys && database.is_postgres) sql = sql.substr(0, sql.find_last_not_of("; \t\r\n") + 1) + "\nRETURNING *";
  Item keys = RunBound(database, sql, context).Next();
  if (makes_keys && !database.is_postgres) keys = database.Run("SELECT last_insert_rowid()").Next();
  return keys.is_null() ? Item::Map(Dictionary()) : keys;
}

Behaviour Dml(Setup& s) {
  std::vector<std::pair<std::string, Text>> statements;
  for (const Json& each : s.List("dml")) {
    const Json statement = each->Find("statement");
    statements.emplace_back(each->Find("name") ? CheckStashKey(each->Find("name")->text()) : "",
                            Text(statement ? *statement : *each));
  }
  if (statements.empty()) Refuse("it needs a statement");
  const bool yields = s.Flag("yieldGeneratedKeys");
  if (!yields) s.out = kSame;
  const size_t together = CommitModeOf(s) == kPerStatement ? 1 : statements.size();
  return Connected(s, [statements, yields, together](Database& database, V v) {
    Context context = v.context;
    Item keys;
    for (size_t first = 0; first < statements.size(); first += together) {
      database.Atomically([&] {
        for (const auto& [name, sql] : std::span(statements).subspan(first, together)) {
          keys = yields || !name.empty() ? RunForKeys(database, sql(context, v.in), context)
                                         : RunBound(database, sql(context, v.in), context).Next();
          if (!name.empty()) context = With(context, {{name, keys}});
        }
      });
    }
    v.Emit(yields ? keys : v.in);
  });
}

std::string_view ColumnTypeFor(const JsonTree& value) {
  if (value.type() == JsonType::kNumber) return ParseInteger(value.text()) ? "BIGINT" : "DOUBLE PRECISION";
  return value.type() == JsonType::kBoolean ? "BOOLEAN" : "TEXT";
}

Behaviour Load(Setup& s) {
  const auto quoted = [mark = s.String("identifierQuote")](std::string_view name) {
    return mark.empty() ? std::string(name) : mark + ReplaceAll(name, mark, mark + mark) + mark;
  };
  using Known = std::map<std::string, std::vector<SqlColumn>>;
  return Connected(s, [quoted, table_of = s.Template("table"), known = Known()](Database& database, V v) mutable {
    const Json record = ToJson(v.in);
    const std::string table = quoted(table_of(v));
    std::vector<Item> values;
    std::string names;
    std::string places;
    Known::node_type columns = known.extract(table);  // Forgotten if this is rolled back.
    std::vector<SqlColumn> now = columns ? std::move(columns.mapped()) : std::vector<SqlColumn>();
    database.Atomically([&] {
      for (const auto& [name, value] : record->children()) {
        if (value->is_container() || !record->is_object()) {
          Fail("only flat records can be loaded", "add -t JsonFlatten");
        }
        if (value->is_null()) continue;
        const auto is_there = [&] {
          return std::ranges::any_of(now, [&](const SqlColumn& each) {
            return database.is_postgres ? each.name == name : EqualsIgnoringCase(each.name, name);
          });
        };
        if (!is_there()) {
          const std::string column = fmt::format("{} {}", quoted(name), ColumnTypeFor(*value));
          database.Run(fmt::format("CREATE TABLE IF NOT EXISTS {} ({})", table, column));
          now = database.Run(fmt::format("SELECT * FROM {} LIMIT 0", table)).columns;
          if (!is_there()) database.Run(fmt::format("ALTER TABLE {} ADD COLUMN {}", table, column));
          now.push_back({name});
        }
        values.push_back(Item::Json(value));
        names += (values.size() > 1 ? ", " : "") + quoted(name);
        places += fmt::format("{}${}", values.size() > 1 ? ", " : "", values.size());
      }
      if (values.empty()) Fail("the record has no values");
      database.Run(fmt::format("INSERT INTO {} ({}) VALUES ({})", table, names, places), values);
    });
    known[table] = std::move(now);
    v.Emit(v.in);
  });
}

Behaviour Tables(Setup& s) {
  constexpr std::string_view kOfSqlite =
      R"(SELECT NULL AS catalog, NULL AS "schema", name AS "table", upper(type) AS type
      FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite\_%' ESCAPE '\')";
  constexpr std::string_view kOfPostgres = R"(SELECT table_catalog::text AS catalog, table_schema::text AS "schema",
      table_name::text AS "table", replace(table_type, 'BASE ', '') AS type
      FROM information_schema.tables WHERE table_schema NOT IN ('pg_catalog', 'information_schema'))";
  struct Filter {
    const char* column;
    std::vector<Text> wanted;
    std::vector<std::string> excluded;
  };
  std::vector<Filter> filters;
  for (const auto& [column, wanted, excluded] : {std::array{"catalog", "catalog", "excludeCatalogs"},
                                                 {"schema", "schemaPattern", "excludeSchemas"},
                                                 {"table", "tableNamePattern", "excludeTables"},
                                                 {"type", "types", "excludeTypes"}}) {
    filters.push_back({column, {}, s.Strings(excluded)});
    for (const Json& pattern : s.List(wanted)) filters.back().wanted.emplace_back(*pattern);
  }
  return Connected(s, [=](Database& database, V v) {
    std::string sql =
        fmt::format("SELECT * FROM ({}) tables WHERE 1 = 1", database.is_postgres ? kOfPostgres : kOfSqlite);
    std::vector<Item> values;
    for (const Filter& filter : filters) {
      if (filter.wanted.empty()) continue;
      sql += fmt::format(" AND (\"{}\" IS NULL", filter.column);
      for (const Text& pattern : filter.wanted) {
        values.push_back(Item::Text(pattern(v)));
        sql += fmt::format(" OR \"{}\" LIKE ${}", filter.column, values.size());
      }
      sql += ")";
    }
    Rows rows = database.Run(sql + " ORDER BY 4, 2, 3", values);
    for (Item row; !(row = rows.Next()).is_null();) {
      Stash stash;
      bool is_excluded = false;
      for (const Filter& filter : filters) {
        stash.emplace_back(filter.column, Descend(row, filter.column));
        is_excluded = is_excluded || std::ranges::count(filter.excluded, Display(stash.back().second)) > 0;
      }
      if (!is_excluded) v.Emit(Descend(row, "table"), std::move(stash));
    }
  });
}

}  // namespace

Family DatabaseTransformers() {
  constexpr std::string_view kLoading = R"(; url~ table~ commitMode identifierQuote=")";
  return {"Databases",
          {
              {"JdbcDql", kAny, kMap,
               "dql~ columnsOnly? ; url~ ddl~... fetchSize# connectionPoolSize# statementPoolSize#", Dql, kFinishes},
              {"JdbcDml", kAny, kMap,
               "dml*... ; url~ ddl~... commitMode yieldGeneratedKeys=true connectionPoolSize# statementPoolSize#", Dml,
               kFinishes},
              {"JdbcLoadJson", kJson, kJson, kLoading, Load, kFinishes},
              {"JdbcLoadMap", kMap, kMap, kLoading, Load, kFinishes},
              {"JdbcTables", kAny, kText,
               "; url~ ddl~... catalog~ schemaPattern~ tableNamePattern~ types~... excludeCatalogs... "
               "excludeSchemas... excludeTables... excludeTypes... connectionPoolSize# statementPoolSize#",
               Tables, kFinishes},
          }};
}

}  // namespace millrace::gingester

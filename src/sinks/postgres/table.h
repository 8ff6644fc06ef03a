#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "format/read_options.h"
#include "format/writer.h"
#include "net/postgres.h"

namespace millrace::pg {

struct TableName {
  std::string schema;  // Empty: wherever the search path finds it.
  std::string name;

  std::string Sql() const;
};

// "orders", "sales.orders", or with parts in double quotes as in SQL.
std::optional<TableName> ParseTableName(std::string_view text);

// What a sink is told to do.
struct LoadOptions {
  Postgres::Options connection;
  TableName table;
  std::vector<std::string> key;
  bool create = false;
  std::vector<TypeRule> types;
  bool ignore_extra_fields = false;
};

struct Column {
  // How its type wants a value spelled.
  enum class Input : char { kText = 't', kJson = 'j', kBytes = 'b', kDate = 'd', kOther = 'o' };

  std::string name;
  Input input = Input::kOther;  // Of the elements, in an array.
  bool is_array = false;
  bool has_default = false;
  bool is_generated = false;  // It takes no value.
  bool is_fixed = false;      // An identity that takes a value once, and is never updated.
};

struct Table {
  TableName name;  // As the catalog spells it.
  std::vector<Column> columns;
  std::vector<size_t> key;
  bool takes_copy = true;  // A view does not, nor a table whose row security applies.
  bool is_unlogged = false;
  bool has_date_order = false;  // Someone chose a DateStyle for this connection, role or database.

  // The column of that name, or else the only one that differs from it just in letter case.
  std::optional<size_t> Find(std::string_view field) const;

  std::string SuggestColumn(std::string_view field) const;
};

// Nothing if there is no such table. Throws if it lacks a column of the key.
std::optional<Table> DescribeTable(Postgres& connection, const LoadOptions& options);

// Makes the table for these packed records, unless another has. False if they lack the key, or have no named field.
bool CreateTable(Postgres& connection, const LoadOptions& options, const std::vector<std::string>& names,
                 const Encoded& records);

// Runs a CREATE TABLE IF NOT EXISTS, which is not enough when two run at once. Returns the error, if there is one.
Postgres::Result TryToCreate(Postgres& connection, const std::string& statement);

// Whether this role may make tables there.
bool MayCreateIn(Postgres& connection, const std::string& schema);

}  // namespace millrace::pg

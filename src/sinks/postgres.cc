#include "sinks/postgres.h"

#include "sinks/postgres/database.h"
#include "sinks/postgres/loader.h"

namespace millrace {
namespace {

SinkPlan Build(const Settings& settings, BuildContext& context) {
  pg::LoadOptions options{
      .connection = {.url = settings.Text("url"), .timeout = settings.Interval("timeout")},
      .key = settings.TextList("key"),
      .create = settings.Boolean("create"),
      .types = context.types,
      .ignore_extra_fields = settings.Text("extra_fields") == "ignore",
  };
  TargetPlan target{.name = settings.Text("table")};
  try {
    target.server = CheckPostgresUrl(options.connection.url);
  } catch (const Error& error) {
    settings.Refuse("url", error.what(), error.hint());
  }
  // libpq would take it for whatever server is on this machine.
  if (settings.Has("url") && options.connection.url.empty()) settings.Refuse("url", "the URL is empty");
  if (const std::optional<pg::TableName> name = pg::ParseTableName(target.name)) {
    options.table = *name;
  } else if (settings.Has("table")) {
    settings.Refuse("table", "this is not the name of a table",
                    "orders or sales.orders, with double quotes around a part that holds a dot");
  }

  const Stop& stop = context.stop;
  target.connect = [options, &stop] { return std::make_unique<pg::Database>(options.connection, stop); };
  target.make = [options, &stop](Destination& destination) {
    return pg::MakeLoader(dynamic_cast<pg::Database&>(destination).transaction(), options, stop);
  };
  target.probe = [options, &stop] {
    Postgres connection(options.connection, stop);
    pg::ProbeTable(connection, options);
    pg::ProbeProgress(connection);
  };
  return {.target = std::move(target), .pacing = {.batch_scale = 4}, .withdraws = context.whole_files};
}

}  // namespace

const SinkComponent& PostgresSinkComponent() {
  using enum OptionType;
  static const SinkComponent component{
      {.name = "postgres",
       .summary = "Loads each record's fields into the columns of the same names, exactly once. See docs/postgres.md.",
       .options = {{.name = "url",
                    .type = kText,
                    .help = "postgresql://user:password@host:port/database, with any parameters that libpq takes.",
                    .required = true},
                   {.name = "table", .type = kText, .help = "A name, or schema.name.", .required = true},
                   {"key", kTextList,
                    "Columns with a unique index. A record whose key is in the table updates that row. Without a key, "
                    "every record is appended."},
                   {"create", kBoolean, "Makes a missing table from the fields and types of the first records.",
                    "false"},
                   {.name = "extra_fields",
                    .type = kChoice,
                    .help = "Whether a field that has no column rejects its record, or is left out.",
                    .fallback = "reject",
                    .choices = {"reject", "ignore"}},
                   {"timeout", kDuration, "The longest wait for the server, and so for a lock.", "60s"}},
       .example = "postgres: {url: 'postgresql://loader@db.example/shop', table: sales.orders, key: order_id}"},
      &Build};
  return component;
}

}  // namespace millrace

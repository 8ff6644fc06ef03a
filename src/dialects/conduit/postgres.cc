// The postgres destination. Each record names its own table and key columns, so it passes runs of records that agree in
// both to loaders of the native sink.

#include <fmt/core.h>

#include <map>

#include "base/packing.h"
#include "base/text.h"
#include "data/json.h"
#include "dialects/conduit/destinations.h"
#include "sinks/postgres/database.h"
#include "sinks/postgres/loader.h"
#include "sinks/postgres/packed.h"

namespace millrace::conduit {
namespace {

class Copier final : public Encoder {
 public:
  void Encode(Packet& packet, const RecordContext& /*context*/) override {
    packet.encoded.Clear();
    packet.refused.clear();
    millrace::Encode(*packet.batch, {}, {.format = OutputFormat::kBytes}, packet.encoded, packet.refused);
  }
};

// A row is packed as its route and its JSON, and a route as the table and the key's columns.
class Tables final : public Target {
 public:
  Tables(pg::Transaction& transaction, pg::LoadOptions options, const Stop& stop)
      : transaction_(transaction), options_(std::move(options)), stop_(stop) {}

  std::unique_ptr<Encoder> MakeEncoder() override { return std::make_unique<Copier>(); }

  std::vector<Refusal> Load(const std::vector<std::string>& /*columns*/, const Encoded& rows) override {
    std::vector<Refusal> refusals;
    std::vector<std::string_view> run;
    std::string_view route;
    Unpacker in(rows.bytes.view());
    for (size_t index = 0; index <= rows.ends.size(); ++index) {
      const std::string_view next = in.empty() ? "" : in.Bytes();
      if (next != route && !run.empty()) {
        for (Refusal& refusal : LoadRun(route, run)) {
          refusals.push_back({index - run.size() + refusal.index, std::move(refusal.reason)});
        }
        run.clear();
      }
      route = next;
      if (!in.empty()) run.push_back(in.Bytes());
    }
    return refusals;
  }

 private:
  std::vector<Refusal> LoadRun(std::string_view route, const std::vector<std::string_view>& objects) {
    arena_.Reset();
    Batch batch;
    batch.Reset(arena_, Batch::Shape::kWhole, objects.size());
    Cell* cells = batch.AddColumn();
    for (size_t row = 0; row < objects.size(); ++row) cells[row] = Cell::Of(Kind::kJson, objects[row]);
    Packet packet{.batch = &batch};
    pg::MakePacker()->Encode(packet, FileContext(FileFacts()));
    return LoaderFor(route).Load(packet.columns, packet.encoded);
  }

  Target& LoaderFor(std::string_view route) {
    std::unique_ptr<Target>& loader = loaders_[std::string(route)];
    if (loader) return *loader;
    Unpacker in(route);
    pg::LoadOptions options = options_;
    options.table = *pg::ParseTableName(in.Bytes());
    while (!in.empty()) options.key.emplace_back(in.Bytes());
    loader = pg::MakeLoader(transaction_, options, stop_);
    return *loader;
  }

  pg::Transaction& transaction_;
  const pg::LoadOptions options_;
  const Stop& stop_;
  std::map<std::string, std::unique_ptr<Target>> loaders_;
  Arena arena_;
};

std::string Pack(const Record& record, const std::string& table, const std::string& key_column) {
  if (record.operation() == "delete") throw Error(Fault::kBadRecord, "millrace does not delete rows");
  if (!pg::ParseTableName(table) || table.find('/') != std::string::npos) {
    throw Error(Fault::kBadRecord, Quoted(table) + " is not the name of a table", "set the destination's table");
  }
  Value row = ObjectIn(record.after());
  if (row.is_null()) throw Error(Fault::kBadRecord, "the payload is not a JSON object");
  Packer route;
  route.Bytes(table);
  const Value key = ObjectIn(record.key());
  for (const auto& [name, value] : key.members()) {
    route.Bytes(name);
    row.Set(name, value);
  }
  if (key.members().empty() && !key_column.empty()) route.Bytes(key_column);
  return Packer().Bytes(route.packed).Bytes(row.ToJson()).packed;
}

}  // namespace

Outflow PostgresDestination(const Settings& settings, const Upstream& /*upstream*/, Context& context) {
  pg::LoadOptions options{.connection = {.url = settings.Text("url")}};
  TargetPlan target{.name = settings.Text("table")};
  try {
    if (settings.Has("url")) target.server = CheckPostgresUrl(options.connection.url);
  } catch (const Error& error) {
    settings.Refuse("url", error.what(), error.hint());
  }
  const bool is_constant = target.name.find("{{") == std::string::npos;
  if (const auto table = pg::ParseTableName(target.name); is_constant && table) {
    options.table = *table;
  } else if (is_constant) {
    settings.Refuse("table", "this is not the name of a table", "orders, or sales.orders");
  }

  const Stop& stop = context.stop;
  target.connect = [options, &stop] { return std::make_unique<pg::Database>(options.connection, stop); };
  target.make = [options, &stop](Destination& destination) {
    return std::make_unique<Tables>(dynamic_cast<pg::Database&>(destination).transaction(), options, stop);
  };
  target.probe = [options, is_constant, &stop] {
    Postgres connection(options.connection, stop);
    if (is_constant) pg::ProbeTable(connection, options);
    pg::ProbeProgress(connection);
  };
  return {.sink = {.target = std::move(target)},
          .shape = [table = GoTemplate(settings.Node("table"), context.problems), key = settings.Text("key")](
                       const Record& record, Arena& arena, std::span<Cell> row) {
            row[0] = Cell::Copy(Kind::kBytes, Pack(record, table.Render(record), key), arena);
          }};
}

}  // namespace millrace::conduit

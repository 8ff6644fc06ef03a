// All that it prints is one flow. The report stands above it as comments.

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "base/utf8.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/flow_file.h"
#include "cli/inspect/proposal.h"
#include "dialects/native/unpacking.h"
#include "format/csv_layout.h"
#include "format/packing/content.h"
#include "format/xlsx/layout.h"
#include "state/ledger.h"
#include "storage/local.h"
#include "storage/path.h"
#include "storage/stream.h"

namespace millrace {
namespace {

constexpr size_t kRecordsShown = 5;
constexpr size_t kRejectsShown = 3;
constexpr size_t kColumnsShown = 200;
constexpr size_t kLineWidth = 120;

std::string Clipped(std::string_view text, size_t width) {
  if (CountCharacters(text) <= width) return std::string(text);
  return std::string(FirstCharacters(text, width - 3)) + "...";
}

std::string Counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

// Text from the file stays on its line, and so in the comment.
void Comment(std::string_view text = "") { fmt::print("#{}{}\n", text.empty() ? "" : " ", Printable(AsUtf8(text))); }

std::string Scalar(const std::string& text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '/' || c == '.';
  };
  const bool is_word = !text.empty() && std::ranges::all_of(text, is_plain) && text[0] != '-' && text[0] != '.';
  return is_word && !EqualsIgnoringCase(text, "null") ? text : Value(text).ToJson();
}

std::string SecretNamed(std::string name) {
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::toupper(c); });
  return fmt::format("${{env:{}}}", name);
}

void PrintEntry(const ConfigNode& entry, const std::string& indent, std::string_view remark = "") {
  const std::string key = indent + Scalar(entry.key) + ":";
  if (entry.type == ConfigNode::Type::kScalar) {
    return fmt::print("{} {}{}{}\n", key, Scalar(entry.text), remark.empty() ? "" : "  # ", remark);
  }
  if (entry.type == ConfigNode::Type::kMap) {
    fmt::print("{}\n", key);
    for (const ConfigNode& child : entry.children) PrintEntry(child, indent + "  ");
    return;
  }
  std::string line = key + " [";
  for (const ConfigNode& item : entry.children) {
    const std::string text = Scalar(item.text) + (&item == &entry.children.back() ? "" : ",");
    const bool is_first = &item == &entry.children.front();
    if (!is_first && line.size() + text.size() + 2 > kLineWidth) fmt::print("{}\n", std::exchange(line, indent + " "));
    line += (is_first ? "" : " ") + text;
  }
  fmt::print("{}]\n", line);
}

// For a column that the flow gives no type.
std::string KindsOf(const SampleColumn& column) {
  constexpr std::string_view kNames[] = {"null", "boolean", "number", "string", "array", "object"};  // As Value::Type.
  std::set<std::string_view> kinds;
  for (const Value* value : column.values) {
    if (!value->is_null()) kinds.insert(kNames[static_cast<size_t>(value->type())]);
  }
  return kinds.empty() ? "null" : Join({kinds.begin(), kinds.end()}, " or ");
}

std::string ExamplesOf(const SampleColumn& column) {
  std::vector<std::string> examples;
  for (const Value* value : column.values) {
    std::string example = Clipped(value->ToJson(), 32);
    if (std::ranges::count(examples, example) == 0) examples.push_back(std::move(example));
    if (examples.size() == 3) break;
  }
  return Join({examples.begin(), examples.end()}, ", ");
}

class Inspection {
 public:
  Inspection(const InspectArguments& arguments, const Stop& stop)
      : arguments_(arguments),
        stop_(stop),
        locator_(Absolute("."), MakeLocalStorage(), stop),
        connection_(ConnectionSection(arguments.connection, problems_)) {}

  ExitStatus Run() {
    const ConfigNode given = ReadSection(arguments_.read, problems_);
    const FileStat stat = Locate(given);
    const Specimen specimen = Open(given);
    SetLogLevel(LogLevel::kError);  // What is only tried is no news.
    proposal_ = Propose(specimen, given);
    SetLogLevel(LogLevel::kWarning);
    sample_ = TakeSample(specimen, proposal_.read);
    if (sample_.failure) throw Error(*sample_.failure);

    Describe(stat);
    ShowColumns();
    ShowRecords();
    PrintFlow();
    return kAllWell;
  }

 private:
  FileStat Locate(const ConfigNode& read) {
    ReadOptionsFrom(Settings(ReadSpec(), read, problems_));
    if (IsStream(arguments_.file)) problems_.Add({}, "inspect reads a file more than once", "save the stream first");
    file_ = locator_.Locate(ConfigNode::Scalar(arguments_.file), Settings(ConnectionSpec(), connection_, problems_));
    problems_.ThrowIfAny();
    if (HoldsSubstitution(file_.Uri())) throw Error(Fault::kUsage, "no flow can name " + file_.Uri(), "rename it");
    const std::optional<FileStat> stat = file_.storage->Stat(file_.path);
    if (!stat) throw Error(Fault::kNotFound, fmt::format("the file {} does not exist", file_.Uri()));
    if (stat->is_folder) throw Error(Fault::kUsage, file_.Uri() + " is a folder", "name one of its files");
    return *stat;
  }

  Specimen Open(const ConfigNode& read) {
    Flow flow{.read = ReadOptionsFrom(Settings(ReadSpec(), read, problems_))};
    PlanUnpacking(SectionOf(UnpackSpec(), arguments_.unpack, problems_),
                  SectionOf(PgpSpec(), arguments_.pgp, problems_), locator_, stop_, flow);
    problems_.ThrowIfAny();
    if (!flow.unpacking) return {file_};
    Specimen specimen{file_, *flow.unpacking};
    Verify(specimen);
    return specimen;
  }

  void Describe(const FileStat& stat) const {
    const Block::File& file = *sample_.file;
    const std::string charset = file.charset.empty() ? "UTF-8" : file.charset;
    const bool is_text = file.format != InputFormat::kBytes && file.format != InputFormat::kXlsx;
    Comment(fmt::format("{}: {}, {}{}", NameOf(file_.path), FormatSize(stat.size), FormatName(file.format),
                        is_text ? " in " + charset : ""));
    if (!sample_.member.empty()) Comment("It is an archive, and this is about " + sample_.member + ".");
    if (const auto* sheet = dynamic_cast<const SheetLayout*>(sample_.layout.get())) {
      Comment(fmt::format("The sheet {}, with {}.", Quoted(sheet->sheet),
                          sheet->table.has_header ? "a header" : "no header"));
      for (const std::string& note : sheet->table.found) Comment("Found: " + note + ".");
    }
    if (const auto* table = dynamic_cast<const CsvLayout*>(sample_.layout.get())) {
      const CsvDialect& dialect = table->dialect;
      Comment(fmt::format("Delimiter {}, {}{}, {}.", Quoted(dialect.delimiter),
                          dialect.quote ? fmt::format("quote {}", *dialect.quote) : "no quotes",
                          dialect.escape ? fmt::format(", escape {}", *dialect.escape) : "",
                          table->has_header ? "a header" : "no header"));
      for (const std::string& note : table->found) {
        if (!note.starts_with("the delimiter")) Comment("Found: " + note + ".");
      }
    }
    Comment(fmt::format("{} {}, with {} rejected.", sample_.is_whole_file ? "It has" : "This goes by its first",
                        Counted(sample_.records.size() + sample_.rejects.size(), "record"), sample_.rejects.size()));
  }

  void ShowColumns() const {
    const std::vector<SampleColumn> columns = ColumnsOf(sample_);
    if (columns.empty()) return;
    const ConfigNode* types = proposal_.read.Find("types");
    std::vector<std::array<std::string, 3>> rows = {{"column", "type", "values"}};
    for (const SampleColumn& column : std::span(columns).first(std::min(columns.size(), kColumnsShown))) {
      const ConfigNode* type = types != nullptr ? types->Find(column.name) : nullptr;
      rows.push_back(
          {Clipped(Printable(column.name), 40), type != nullptr ? type->text : KindsOf(column), ExamplesOf(column)});
    }
    for (size_t field = 0; field < 2; ++field) {
      size_t width = 0;
      for (const auto& row : rows) width = std::max(width, CountCharacters(row[field]));
      for (auto& row : rows) row[field].append(width + 2 - CountCharacters(row[field]), ' ');
    }
    Comment();
    for (const auto& [name, type, examples] : rows) Comment(fmt::format("  {}{}{}", name, type, examples));
    if (columns.size() > kColumnsShown) Comment(fmt::format("  and {} more", columns.size() - kColumnsShown));
    for (const auto& [column, option] : proposal_.questions) {
      Comment(fmt::format("{} can be read in more than one way, and stays a string. To give it a type, add --{}.",
                          Quoted(column), ReplaceAll(option, "_", "-")));
    }
  }

  void ShowRecords() const {
    if (!sample_.records.empty()) Comment();
    for (size_t i = 0; i < std::min(sample_.records.size(), kRecordsShown); ++i) {
      Comment("  " + Clipped(sample_.records[i].ToJson(), kLineWidth - 4));
    }
    if (!sample_.rejects.empty()) Comment();
    for (size_t i = 0; i < std::min(sample_.rejects.size(), kRejectsShown); ++i) {
      Comment(fmt::format("Line {} is rejected: {}", sample_.rejects[i].line, sample_.rejects[i].reason));
    }
  }

  // Secrets are left to the environment.
  ConfigNode Connection() const {
    ConfigNode connection = connection_;
    if (MaskSecrets(arguments_.file) != arguments_.file && !file_.storage->is_local()) connection.Add("password", "");
    for (ConfigNode& entry : connection.children) {
      if (ConnectionSpec().Find(entry.key)->type == OptionType::kSecret) entry.text = SecretNamed(entry.key);
    }
    connection.key = "connection";
    return connection;
  }

  // The read section fits only members of the kind that was sampled.
  void PrintUnpack() {
    ConfigNode unpack = SectionNode(UnpackSpec(), arguments_.unpack, problems_);
    const std::string_view extension = ExtensionOf(UnpackedName(sample_.member));
    const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '.'; };
    const bool chooses =
        !arguments_.unpack.contains("members") && extension.size() > 1 && std::ranges::all_of(extension, is_plain);
    if (chooses || !unpack.children.empty()) fmt::print("unpack:\n");
    if (chooses) fmt::print("  members: \"*{}\"  # any others are passed over\n", extension);
    for (const ConfigNode& entry : unpack.children) PrintEntry(entry, "  ");
  }

  // The flow may be saved in any folder. A key that was given as text is left to the environment.
  void PrintPgp() {
    ConfigNode pgp = SectionNode(PgpSpec(), arguments_.pgp, problems_);
    const auto anchor = [](const std::string& option, std::string& path) {
      const bool is_key = path.find("-----BEGIN PGP") != std::string::npos;
      path = is_key ? SecretNamed("pgp_" + option) : Absolute(path);
    };
    for (ConfigNode& entry : pgp.children) {
      if (entry.type == ConfigNode::Type::kScalar) anchor(entry.key, entry.text);
      for (ConfigNode& item : entry.children) anchor(entry.key, item.text);
    }
    pgp.key = "pgp";
    if (!pgp.children.empty()) PrintEntry(pgp, "");
  }

  void PrintFlow() {
    const std::string_view whole = NameOf(file_.path);
    std::string name(whole.substr(0, whole.find('.', 1)));
    std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-'; }, '_');
    Comment();
    Comment("Save all this as flow.yaml, and run: millrace run flow.yaml --once");
    fmt::print("name: {}\nsource:\n  uri: {}  # or its folder, for every file that comes\n", Scalar(name),
               Scalar(file_.Uri()));
    if (const ConfigNode connection = Connection(); !connection.children.empty()) PrintEntry(connection, "  ");
    fmt::print("read:\n");
    for (const Option& option : ReadSpec().options) {
      const ConfigNode* entry = proposal_.read.Find(option.name);
      if (entry != nullptr) PrintEntry(*entry, "  ", proposal_.remarks[entry->key]);
    }
    PrintUnpack();
    PrintPgp();
    fmt::print("sink:\n  file: out/{}.jsonl\n", name);
  }

  const InspectArguments& arguments_;
  const Stop& stop_;
  Locator locator_;
  Problems problems_;
  ConfigNode connection_;
  Location file_;
  Proposal proposal_;
  Sample sample_;
};

}  // namespace

ExitStatus InspectCommand(const InspectArguments& arguments, const Stop& stop) {
  return Inspection(arguments, stop).Run();
}

}  // namespace millrace

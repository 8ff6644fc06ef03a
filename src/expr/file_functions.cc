// What an expression can know of where a record came from.

#include "base/utf8.h"
#include "expr/function.h"
#include "storage/path.h"

namespace millrace::expr {
namespace {

using Fact = Cell (*)(const FileFacts&, Arena&);

class FileFact final : public Node {
 public:
  FileFact(Type type, Fact fact) : Node(type, {}), fact_(fact) {}

  Column Evaluate(Evaluation& run, Rows /*rows*/) const override {
    return run.Repeat(fact_(run.context().file(), run.arena()));
  }

 private:
  Fact fact_;
};

class RecordNumber final : public Node {
 public:
  RecordNumber() : Node(Type::kNumber, {}) {}

  Column Evaluate(Evaluation& run, Rows rows) const override {
    return ForEach(run, rows, [&](Row row) {
      const auto number = static_cast<int64_t>(run.context().NumberInFile(run.batch().origin(row)));
      return number == 0 ? Cell::Null() : NumberCell(Decimal(number), run.arena());
    });
  }
};

// A file system lets a name be any bytes.
Cell NameCell(std::string_view name, Arena& arena) {
  return Cell::Copy(IsUtf8(name) ? Kind::kText : Kind::kBytes, name, arena);
}

Cell TimeCell(WallTime time, Arena& arena) {
  return MomentCell(Moment::At(std::chrono::floor<std::chrono::milliseconds>(time)), arena);
}

Cell Name(const FileFacts& file, Arena& arena) { return NameCell(NameOf(file.name), arena); }
Cell Stem(const FileFacts& file, Arena& arena) { return NameCell(StemOf(file.name), arena); }
Cell Extension(const FileFacts& file, Arena& arena) { return NameCell(ExtensionOf(file.name), arena); }
Cell Path(const FileFacts& file, Arena& arena) { return NameCell(file.name, arena); }
Cell Uri(const FileFacts& file, Arena& arena) { return NameCell(file.uri, arena); }
Cell Size(const FileFacts& file, Arena& arena) { return NumberCell(Decimal(static_cast<int64_t>(file.size)), arena); }
Cell Modified(const FileFacts& file, Arena& arena) { return TimeCell(file.modified, arena); }
Cell Started(const FileFacts& file, Arena& arena) { return TimeCell(file.started, arena); }

Cell Folder(const FileFacts& file, Arena& arena) {
  const size_t slash = file.name.rfind('/');
  return NameCell(std::string_view(file.name).substr(0, slash == std::string::npos ? 0 : slash), arena);
}

template <Type kType, Fact kFact>
Function OfFile(std::string_view usage) {
  return {.usage = usage,
          .result = kType,
          .make = [](const Arguments&) -> NodePtr { return std::make_shared<FileFact>(kType, kFact); },
          .reads = Function::Reads::kFile};
}

}  // namespace

std::vector<Function> FileFunctions() {
  using enum Type;
  return {
      OfFile<kText, Name>("file_name()"),
      OfFile<kText, Stem>("file_stem()"),
      OfFile<kText, Extension>("file_extension()"),
      OfFile<kText, Folder>("file_folder()"),
      OfFile<kText, Path>("file_path()"),
      OfFile<kText, Uri>("file_uri()"),
      OfFile<kNumber, Size>("file_size()"),
      OfFile<kTime, Modified>("file_modified()"),
      OfFile<kTime, Started>("now()"),
      {.usage = "record_number()",
       .result = kNumber,
       .make = [](const Arguments&) -> NodePtr { return std::make_shared<RecordNumber>(); },
       .reads = Function::Reads::kRecord},
  };
}

}  // namespace millrace::expr

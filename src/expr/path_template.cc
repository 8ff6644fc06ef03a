#include "expr/path_template.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "expr/parser.h"

namespace millrace {
namespace {

constexpr std::string_view kPart = "part";

// The byte at which the first expression begins, or the end.
size_t FindExpression(std::string_view path) {
  size_t at = path.find("${");
  while (at != std::string_view::npos && at > 0 && path[at - 1] == '$') at = path.find("${", at + 2);
  return std::min(at, path.size());
}

}  // namespace

struct PathTemplate::Impl {
  std::string source;
  expr::ParsedTemplate parsed;
  bool uses_file = false;
  bool uses_part = false;
};

PathTemplate::PathTemplate() : impl_(std::make_shared<const Impl>()) {}

PathTemplate PathTemplate::SplitOff(ConfigNode& path, Problems& problems) {
  const size_t slash = std::string_view(path.text).substr(0, FindExpression(path.text)).rfind('/');
  const bool has_folder = slash != std::string::npos;
  Impl impl{path.text.substr(has_folder ? slash + 1 : 0), expr::ParseTemplate(path, problems)};
  for (const expr::Parsed& expression : impl.parsed.expressions) {
    impl.uses_file = impl.uses_file || expression.uses_file;
    for (const expr::RecordUse& use : expression.record_uses) {
      if (use.field == kPart) {
        impl.uses_part = true;
      } else {
        problems.Add(path.PlaceOf(use.offset), "a path is made once for a file, so it cannot depend on a record",
                     "file_name(), file_stem(), now() or part; to sort records into files, use a route step");
      }
    }
  }

  std::string& head = impl.parsed.texts.front();
  const size_t cut = has_folder ? head.rfind('/') : std::string::npos;
  path.text = cut == std::string::npos ? "." : head.substr(0, std::max<size_t>(cut, 1));
  if (path.text.ends_with(":/") || (cut > 0 && path.text.ends_with("//"))) path.text += '/';  // file:///name
  head.erase(0, cut + 1);

  PathTemplate result;
  result.impl_ = std::make_shared<const Impl>(std::move(impl));
  return result;
}

const std::string& PathTemplate::text() const { return impl_->source; }

bool PathTemplate::is_constant() const { return impl_->parsed.expressions.empty(); }

bool PathTemplate::uses_file() const { return impl_->uses_file; }

bool PathTemplate::uses_part() const { return impl_->uses_part; }

std::string PathTemplate::Render(const FileFacts& file, uint64_t part) const {
  const expr::ParsedTemplate& parsed = impl_->parsed;
  if (is_constant()) return parsed.texts.front();
  const auto refusal = [&](std::string_view cause) {
    return Error(Fault::kBadFile, fmt::format("cannot make a path from {} for {}: {}", text(), file.name, cause));
  };

  thread_local Arena arena;
  arena.Reset();
  Batch record;
  record.Reset(arena, Batch::Shape::kObject, 1);
  *record.AddColumn(kPart) = expr::NumberCell(Decimal(static_cast<int64_t>(part)), arena);
  std::string path = parsed.texts.front();
  try {
    for (size_t i = 0; i < parsed.expressions.size(); ++i) {
      const Cell value = expr::EvaluateOnce(*parsed.expressions[i].root, record, file);
      if (value.is_null()) throw Error(Fault::kBadRecord, "an expression in it is null");
      path.append(value.text()).append(parsed.texts[i + 1]);
    }
  } catch (const Error& error) {
    throw refusal(error.what());
  }

  // An empty part is dropped, since file_folder() is empty at the top.
  std::vector<std::string_view> parts = Split(path, '/');
  std::erase_if(parts, [](std::string_view name) { return name.empty() || name == "."; });
  if (std::ranges::count(parts, "..") > 0 || path.find('\0') != std::string::npos) {
    throw refusal(fmt::format("{} would lead out of the folder", Quoted(path)));
  }
  if (parts.empty() && !text().ends_with('/')) return ".";
  return Join(parts, "/") + (text().ends_with('/') ? "/" : "");
}

}  // namespace millrace

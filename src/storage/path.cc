#include "storage/path.h"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "base/text.h"
#include "base/utf8.h"

namespace millrace {

std::string JoinPath(std::string_view folder, std::string_view relative) {
  if (folder.empty() || relative.empty()) return std::string(folder).append(relative);
  return std::string(folder).append(folder.ends_with('/') ? "" : "/").append(relative);
}

std::string AbsolutePath(std::string_view folder, std::string_view path) {
  const std::string whole = path.starts_with('/') ? std::string(path) : JoinPath(folder, path);
  std::vector<std::string_view> parts;
  for (const std::string_view part : Split(whole, '/')) {
    if (part == "..") {
      if (!parts.empty()) parts.pop_back();
    } else if (!part.empty() && part != ".") {
      parts.push_back(part);
    }
  }
  return "/" + Join(parts, "/");
}

std::string ParentOf(std::string_view path) {
  const size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return {};
  return std::string(path.substr(0, slash == 0 ? 1 : slash));
}

std::string_view NameOf(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string_view StemOf(std::string_view path) {
  const std::string_view name = NameOf(path);
  const size_t dot = name.rfind('.');
  return dot == 0 ? name : name.substr(0, dot);
}

std::string_view ExtensionOf(std::string_view path) { return NameOf(path).substr(StemOf(path).size()); }

std::string NumberedPath(std::string_view path, int number) {
  constexpr size_t kLongestName = 255;
  std::string_view stem = StemOf(path);
  // In "a.csv.gz" it takes both extensions to tell the format.
  for (const std::string_view packing : {".gz", ".zst", ".bz2", ".xz"}) {
    if (EqualsIgnoringCase(ExtensionOf(path), packing) && ExtensionOf(stem).size() <= 8) stem = StemOf(stem);
  }
  const std::string_view extension = NameOf(path).substr(stem.size());
  const std::string ending = fmt::format("{}{}", number > 1 ? fmt::format(".{}", number) : "", extension);
  const size_t excess = std::max(stem.size() + ending.size(), kLongestName) - kLongestName;
  return std::string(FirstBytes(path, path.size() - extension.size() - std::min(excess, stem.size()))) + ending;
}

bool IsPlainName(std::string_view name) {
  return !name.empty() && name != "." && name != ".." &&
         name.find_first_of(std::string_view("/\0", 2)) == std::string_view::npos;
}

}  // namespace millrace

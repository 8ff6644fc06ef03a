#pragma once

#include <string>
#include <string_view>

namespace millrace {

std::string JoinPath(std::string_view folder, std::string_view relative);

// `path` from `folder` unless it is absolute, with "." and ".." resolved and no trailing slash.
std::string AbsolutePath(std::string_view folder, std::string_view path);

std::string ParentOf(std::string_view path);
std::string_view NameOf(std::string_view path);

// Of the last part: "orders.2025.csv" has the stem "orders.2025" and the extension ".csv". ".env" is all stem.
std::string_view StemOf(std::string_view path);
std::string_view ExtensionOf(std::string_view path);

// "done/a.csv" becomes "done/a.2.csv". The first of a name has no number. A name is cut to the 255 bytes that
// file systems allow.
std::string NumberedPath(std::string_view path, int number);

// Whether `name` can only ever mean one entry inside a folder. Names from servers and records are held to this.
bool IsPlainName(std::string_view name);

}  // namespace millrace

#pragma once

#include <memory>

#include "storage/storage.h"

namespace millrace {

// This machine's file system. Only regular files and folders are listed; a link to a file counts as that file, and a
// link to a folder is left out, so that a walk cannot loop. An open OutputStream holds the file's advisory lock, which
// keeps a second millrace from writing to it.
std::shared_ptr<Storage> MakeLocalStorage();

}  // namespace millrace

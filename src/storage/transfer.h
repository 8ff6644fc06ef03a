#pragma once

// Work on whole files, built from the operations of any Storage.

#include <cstdint>
#include <string>

#include "storage/storage.h"

namespace millrace {

// Whether there is a folder at that path. In an object store any prefix is one, though Stat finds it only while it has
// keys.
bool IsFolder(const Location& location);

uint64_t SizeOrZero(const Location& file);  // Zero if it is missing.

// Up to `count` bytes from `offset`; fewer if the file ends first.
std::string ReadRange(const Location& file, uint64_t offset, size_t count);

// The checksum of the first `count` bytes, or of all of a shorter file.
uint64_t ChecksumOfPrefix(const Location& file, uint64_t count);

bool HaveSameBytes(const Location& a, const Location& b);  // False if either is missing.

// Writes the first `count` bytes. Throws if the file has fewer.
void CopyPrefix(const Location& from, uint64_t count, OutputStream& to);

// Writes the rest of `from`, then syncs and closes `to`.
void CopyToEnd(InputStream& from, OutputStream& to);

// Makes the file at `to` hold the whole of `from` at `offset`, durably. Safe to repeat after a crash: it writes only
// what is missing. Throws Fault::kCorrupt if something else has written to `to`.
void AppendAt(const Location& from, const Location& to, uint64_t offset);

// Moves a file to `to`, or to the first numbered name after it that is free, making the folder if need be. Works
// between devices and storages, and is safe to repeat after a crash. Returns the path that the file got. Throws
// Fault::kChanged, and leaves both, if the file changes while it is being copied.
//
// A rename is durable only once the caller has synced both folders, which it can do for many files at a time.
std::string MoveFile(const Location& from, const Location& to);

}  // namespace millrace

#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "config/node.h"
#include "data/value.h"
#include "format/block.h"
#include "format/packing/unpacking.h"
#include "storage/storage.h"

namespace millrace {

// A file, and what it takes to open it.
struct Specimen {
  Location location;
  Unpacking unpacking;
};

// The top of a file, as a flow with some `read:` section would read it.
struct Sample {
  struct Reject {
    uint64_t line;
    std::string reason;
  };

  std::vector<Value> records;
  std::vector<Reject> rejects;
  std::optional<Error> failure;
  std::string member;  // Of an archive, that it was taken from.
  bool is_whole_file = false;
  std::string start;  // The first bytes, unpacked.
  std::string head;   // The first text, unpacked and decoded.
  std::shared_ptr<const Block::File> file;
  std::shared_ptr<const Layout> layout;

  bool reads_well() const { return !failure && rejects.size() * 4 <= records.size(); }
};

// Throws Fault::kUsage if `read` has mistakes. Errors of the storage pass through.
Sample TakeSample(const Specimen& file, const ConfigNode& read);

// Checks a PGP file's integrity and signatures, which a sample does not reach. Throws Fault::kBadFile.
void Verify(const Specimen& file);

// The values of one column, in the records that have it.
struct SampleColumn {
  std::string name;  // The index, in arrays.
  std::vector<const Value*> values;
  bool is_list = false;  // Only from FieldsOf: some record has several.
};

// In the order in which they are first seen. They point into `sample`.
std::vector<SampleColumn> ColumnsOf(const Sample& sample);

// The same for XML, whose options name fields at any depth, with dots. Each item of a list is a value.
std::vector<SampleColumn> FieldsOf(const Sample& sample);

}  // namespace millrace

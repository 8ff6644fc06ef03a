#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "data/batch.h"
#include "expr/context.h"

namespace millrace {

// A field as a flow names it. In a record that lacks the name, it means a field that differs only in letter case.
//
// A misspelt name would otherwise be null without a word, so the first batch in which no record has the field is
// logged. Cheap to copy, and thread-safe.
class FieldName {
 public:
  enum class Presence { kExpected, kOptional };  // An optional field is missing without a word.

  explicit FieldName(std::string name, Presence presence = Presence::kExpected);

  const std::string& text() const { return name_; }

  // As Batch::Field.
  const Cell* Read(const Batch& batch, const RecordContext& context) const;

  // Renames the field in the records that spell it otherwise, so that the batch can be edited by this name.
  void Respell(Batch& batch, const RecordContext& context) const;

 private:
  // `cells`, or a copy with the gaps that other spellings fill.
  const Cell* WithOtherSpellings(const Batch& batch, const Cell* cells) const;
  void WarnIfMissing(const Batch& batch, const Cell* cells, const RecordContext& context) const;

  std::string name_;
  std::shared_ptr<std::atomic_flag> warned_;
};

// `cells`, or a copy in which the absent ones of selected rows are null.
const Cell* AbsentAsNull(const Batch& batch, const Cell* cells);

}  // namespace millrace

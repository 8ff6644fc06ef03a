#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "dialects/wso2/inbound/reading.h"
#include "dialects/wso2/message/message.h"
#include "engine/step.h"
#include "format/json_texts.h"

namespace millrace::wso2 {

// Walks a batch unit by unit, and spells each as a sequence receives it. The batch must hold whole units.
class Units {
 public:
  // `reading` must outlive it.
  explicit Units(const Reading& reading) : reading_(reading) {}

  void Start(const Batch& batch, const Outlet& out);

  // Moves to the next unit that has a sound record. False after the last.
  bool Next();

  std::span<const Row> rows() const { return rows_; }
  std::string_view text() const { return text_.view(); }
  uint64_t number() const { return (records_before_ + rows_.front()) / reading_.unit_records + 1; }

  // Gives the message the unit, and the properties that say where it stands in its file.
  void Fill(Message& message) const;

 private:
  void SpellJson();
  void SpellLines();
  void SpellCsv();
  void SpellCsvCell(std::string_view cell);

  bool is_json() const;
  bool is_verbatim() const;

  const Reading& reading_;
  const Batch* batch_ = nullptr;
  const Outlet* out_ = nullptr;
  uint64_t records_before_ = 0;
  JsonTexts records_;  // Of the whole batch.

  size_t first_ = 0;  // The unit's place in the selection.
  std::span<const Row> rows_;
  Buffer text_;
};

}  // namespace millrace::wso2

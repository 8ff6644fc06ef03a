#include "engine/intake.h"

#include "engine/rotation.h"

namespace millrace {

ReadOptions OptionsFor(const LedgerEntry& file, const Flow& flow) {
  ReadOptions options = flow.read;
  if (flow.source.follow) options.format = InputFormatOf(options, WithoutRotationSuffix(file.first_name));
  return options;
}

std::shared_ptr<OpenFile> Intake::Open(LedgerEntry entry, const Location& location, bool resumed) {
  auto file = std::make_shared<OpenFile>();
  file->scope = {entry.id, FactsOf(entry, location), resumed};
  file->location = location;
  file->entry = std::move(entry);
  return file;
}

void Intake::PublishNotices(std::map<std::string, Notice> notices) {
  // In a cluster the queue is nobody's own, and status works it out from a listing.
  if (run_.store->lane() != nullptr)
    std::erase_if(notices, [](const auto& notice) { return notice.second.why == kQueued; });
  if (notices_ == notices) return;
  Commit commit{.notices = std::vector<Notice>()};
  for (const auto& [name, notice] : notices) commit.notices->push_back(notice);
  if (notices_ || *commit.notices != run_.store->Notices()) run_.store->Apply(commit);
  notices_ = std::move(notices);
}

}  // namespace millrace

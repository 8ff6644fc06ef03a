#pragma once

#include <list>
#include <memory>

namespace millrace {

// Gives any place in something that can only be gone through forwards. The engine may go over a part up to three times,
// to check it against the ledger and to read it; with a cursor for each pass, the work stays linear in the whole.
template <typename Cursor>
class Cursors {
 public:
  // The cursor that is nearest to `place` and not past it, or else one that `make` starts at the top.
  template <typename Place, typename Make>
  Cursor& Before(const Place& place, Make make) {
    auto best = cursors_.end();
    for (auto each = cursors_.begin(); each != cursors_.end(); ++each) {
      if ((*each)->place() <= place && (best == cursors_.end() || (*best)->place() < (*each)->place())) best = each;
    }
    if (best == cursors_.end()) return Add(make());
    cursors_.splice(cursors_.begin(), cursors_, best);
    return *cursors_.front();
  }

  Cursor& Add(std::unique_ptr<Cursor> cursor) {
    if (cursors_.size() == kMost) cursors_.pop_back();
    return *cursors_.emplace_front(std::move(cursor));
  }

  // For one that has failed.
  void DropLastUsed() { cursors_.pop_front(); }

 private:
  static constexpr size_t kMost = 6;

  std::list<std::unique_ptr<Cursor>> cursors_;  // The last used comes first.
};

}  // namespace millrace

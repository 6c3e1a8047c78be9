#include "cluster/src/data/editor.h"

#include <stdexcept>
#include <tuple>

#include "absl/strings/str_cat.h"

namespace troupe::data {

Editor::~Editor() {
  for (Entry& entry : erased_) store_.Insert(std::move(entry));
  for (size_t i = 1; i <= added_.size(); ++i) {
    store_.Erase({author_->last.replica, author_->last.counter + i});
  }
}

const Author& Editor::author() const {
  if (author_ == nullptr) throw std::logic_error("a read cannot change data");
  return *author_;
}

std::vector<std::pair<Dot, v1::DataCell>> Editor::Read(
    const std::string& prefix) const {
  std::vector<std::pair<Dot, v1::DataCell>> found;
  const Store::Cells& cells = value().cells;
  for (auto cell = cells.lower_bound({prefix});
       cell != cells.end() && cell->first.path.starts_with(prefix); ++cell) {
    // The same type of data wrote the cell, so it parses.
    std::ignore = found.emplace_back(cell->first.dot, v1::DataCell())
                      .second.ParseFromString(cell->second);
  }
  return found;
}

void Editor::Put(std::string path, std::string payload) {
  const size_t bytes = path.size() + payload.size();
  if (bytes > author().max_entry_bytes) {
    throw std::length_error(
        absl::StrCat("an element, or a value with its keys, takes ", bytes,
                     " bytes, and the limit is ", author().max_entry_bytes));
  }
  added_.push_back(path);
  const Dot dot{author_->last.replica, author_->last.counter + added_.size()};
  store_.Insert({slot_, std::move(path), dot, std::move(payload)});
}

void Editor::Erase(Dot live) {
  author();
  erased_.push_back(store_.Erase(live));
}

void Editor::EraseUnder(const std::string& prefix) {
  author();
  std::vector<Dot> dots;
  const Store::Cells& cells = value().cells;
  for (auto cell = cells.lower_bound({prefix});
       cell != cells.end() && cell->first.path.starts_with(prefix); ++cell) {
    dots.push_back(cell->first.dot);
  }
  for (const Dot dot : dots) Erase(dot);
}

void Editor::Commit(DotSet& changed, Store::Observer observer) {
  if (!added_.empty()) {
    Dot& last = author_->last;
    const DotRange range{last.replica, last.counter + 1,
                         last.counter + added_.size()};
    last.counter = range.last;
    store_.See(range);
    changed.Add(range);
  }
  for (const std::string& path : std::exchange(added_, {})) {
    observer(slot_, path);
  }
  for (const Entry& entry : std::exchange(erased_, {})) {
    changed.Add(entry.dot);
    observer(slot_, entry.path);
  }
}

}  // namespace troupe::data

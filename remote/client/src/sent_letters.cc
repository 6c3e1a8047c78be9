#include "remote/client/src/sent_letters.h"

#include <utility>

namespace troupe::client_internal {
namespace {

// Beyond one for each letter.
constexpr size_t kMostGaps = 4096;

}  // namespace

void SentLetters::Add(Letter letter) {
  if (letter.asker == nullptr && letter.is_proto) tells_.push_back(last() + 1);
  recent_.push_back(std::move(letter));
  ++size_;
}

Letter SentLetters::Take(uint64_t call) {
  Letter letter;
  if (call >= first_ && call <= last()) {
    letter = std::move(recent_[call - first_]);
  } else if (auto found = slow_.extract(call)) {
    letter = std::move(found.mapped());
  }
  if (letter.message) --size_;
  return letter;
}

std::vector<Letter> SentLetters::TakeAll() {
  std::vector<Letter> letters;
  for (auto& [call, letter] : std::exchange(slow_, {}))
    letters.push_back(std::move(letter));
  for (Letter& letter : recent_) {
    if (letter.message) letters.push_back(std::move(letter));
  }
  size_ = 0;
  return letters;
}

void SentLetters::NoteBegun(uint64_t call) {
  last_begun_ = call;
  for (; !tells_.empty() && tells_.front() <= call; tells_.pop_front())
    Take(tells_.front());
  for (; !recent_.empty(); recent_.pop_front(), ++first_) {
    if (!recent_.front().message) continue;
    if (recent_.size() <= 2 * size_ + kMostGaps) break;
    slow_.emplace(first_, std::move(recent_.front()));
  }
}

}  // namespace troupe::client_internal

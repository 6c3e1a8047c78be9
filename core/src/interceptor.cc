#include "troupe/core/interceptor.h"

#include <utility>

#include "core/src/cell.h"
#include "core/src/cell_extras.h"
#include "troupe/core/check.h"

namespace troupe {

Interceptor::Interceptor() : cell_(*internal::this_thread.running()) {
  TROUPE_CHECK(cell_.interceptor() == nullptr);
  cell_.extras().interceptor = this;
}

Interceptor::~Interceptor() { cell_.extras().interceptor = nullptr; }

void Interceptor::PutBack(Message message) {
  MessageQueue mail;
  mail.Push(std::move(message));
  cell_.ReturnToFront(std::move(mail));
}

void Interceptor::PutBack(std::vector<Message> messages) {
  for (; !messages.empty(); messages.pop_back()) {
    PutBack(std::move(messages.back()));
  }
}

}  // namespace troupe

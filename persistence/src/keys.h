#ifndef TROUPE_PERSISTENCE_SRC_KEYS_H_
#define TROUPE_PERSISTENCE_SRC_KEYS_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "persistence/src/stream_writer.h"
#include "troupe/core/task.h"
#include "troupe/v1/journal.pb.h"

namespace troupe::persistence {

// A command with an idempotency key, from its admission to its reply.
struct KeyedCommand {
  // The entries that store `record`, and that let it expire.
  void AddEntries(StreamChange& change) const;
  // Notes the reply, and says whether it is one to keep. It may reword an
  // error.
  bool Answer(Message& reply);

  std::string key;
  v1::KeyRecord record;
  // How many more calls to Persist repeat what is stored already.
  uint32_t repeats = 0;
  // Copies of it that came while its handler ran.
  std::vector<Message> retries;
};

// Gives `reply` to `to` once the writer has stored all that it has, or else the
// writer's failure.
void ReplyWhenStored(StreamWriter& writer, AnyRef to, Message reply);

// Fails a message that no handler will see, and makes it a dead letter.
void Refuse(Message message, const absl::Status& cause);

// One actor's idempotency keys. They live in its stream's entries, and are
// looked up one at a time, so they take no memory. For the actor's own turn.
//
// A key is stored with its command's events, and again with the reply before
// that is sent. A retry that finds events but no reply is handled again, in the
// state that the first attempt saw, with Persist storing nothing.
class Keys {
 public:
  enum class Verdict {
    kHandle,
    kTaken,   // It is a retry, and has been seen to.
    kLookUp,  // Await LookUp, and ask again.
    kRewind,  // Rewind the state to rewind_to(), and ask again.
  };

  Keys(Engine& engine, StreamWriter& writer, Duration keep_for)
      : engine_(engine), writer_(writer), keep_for_(keep_for) {}

  Verdict Judge(Message& message, bool rewound);
  Task<> LookUp(std::string key);
  uint64_t rewind_to() const { return found_->record->sequence_before(); }
  // Makes the next verdict a refusal.
  void FailRewind(const absl::Status& cause);

  // Null unless a handler is running for `key`.
  std::shared_ptr<KeyedCommand> Running(std::string_view key) const;
  // Adds what is stored with the command's events.
  void OnPersist(KeyedCommand& command, uint64_t sequence_before,
                 StreamChange& change);
  // Gives the retries that waited.
  std::vector<Message> OnHandled(std::string_view key);
  // The same, for handlers that will not end.
  std::vector<Message> TakeRetries();

 private:
  struct Found {
    std::string key;
    absl::Status error;
    std::optional<v1::KeyRecord> record;
  };

  Verdict JudgeFound(Message& message, bool rewound);
  Verdict Admit(std::string key, v1::KeyRecord record);
  Verdict Repeat(Message& message, Message reply);
  absl::Status Learn(const std::string& entry_key, const StoreContent& content,
                     Found& found);
  void Expire(const StoreContent& oldest, const std::string& spared);

  Engine& engine_;
  StreamWriter& writer_;
  const Duration keep_for_;
  std::optional<Found> found_;
  std::map<std::string, std::shared_ptr<KeyedCommand>, std::less<>> running_;
  // The highest number of each producer that was looked up.
  absl::flat_hash_map<std::string, uint64_t> producers_;
  uint32_t look_ups_ = 0;
};

}  // namespace troupe::persistence

#endif  // TROUPE_PERSISTENCE_SRC_KEYS_H_

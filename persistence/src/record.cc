#include "persistence/src/record.h"

#include <chrono>
#include <tuple>

#define XXH_INLINE_ALL
#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "google/protobuf/io/coded_stream.h"
#include "xxhash.h"

namespace troupe::persistence {
namespace {

using google::protobuf::io::CodedInputStream;
using google::protobuf::io::CodedOutputStream;

constexpr size_t kMaxEntryBytes = 64 << 20;

constexpr unsigned char kFormatVersion = 1;
constexpr size_t kChecksumBytes = 8;
constexpr size_t kFrameBytes = 1 + kChecksumBytes;

uint64_t Hash(std::string_view bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

// Each kind of record has places of its own.
uint64_t EventPlace(uint64_t seed, uint64_t number) { return seed + number; }
uint64_t SnapshotPlace(uint64_t seed, uint64_t number) { return seed - number; }
uint64_t EntryPlace(uint64_t seed, std::string_view key) {
  return Hash(key, seed);
}

std::string_view BodyOf(std::string_view record) {
  return record.substr(kFrameBytes);
}

void Seal(uint64_t place, std::string& record) {
  record[0] = kFormatVersion;
  std::ignore = CodedOutputStream::WriteLittleEndian64ToArray(
      Hash(BodyOf(record), place), reinterpret_cast<uint8_t*>(&record[1]));
}

bool IsSound(uint64_t place, std::string_view record) {
  if (record.size() < kFrameBytes || record[0] != kFormatVersion) return false;
  uint64_t checksum = 0;
  std::ignore = CodedInputStream::ReadLittleEndian64FromArray(
      reinterpret_cast<const uint8_t*>(&record[1]), &checksum);
  return checksum == Hash(BodyOf(record), place);
}

absl::Status CheckSize(std::string_view what, size_t bytes, size_t limit) {
  if (bytes <= limit) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      std::string(what), " has ", bytes, " bytes, and the limit is ", limit));
}

absl::Status Unreadable(const std::string& what, std::string_view record) {
  const int version = record.empty() ? 0 : static_cast<uint8_t>(record[0]);
  if (version <= kFormatVersion) {
    return absl::DataLossError(what + " is damaged");
  }
  return absl::FailedPreconditionError(
      absl::StrCat(what, " is damaged, or is in format ", version,
                   ", which needs a newer release of Troupe"));
}

absl::Status Open(const char* kind, uint64_t place, const StoreRecord& record,
                  google::protobuf::Message& body) {
  if (IsSound(place, record.bytes)) {
    const std::string_view bytes = BodyOf(record.bytes);
    if (body.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
      return absl::OkStatus();
    }
  }
  return Unreadable(absl::StrCat(kind, " ", record.sequence), record.bytes);
}

}  // namespace

std::string NameOf(const StreamId& stream) {
  return stream.type + (stream.id.starts_with('/') ? "" : "/") + stream.id;
}

absl::Status CheckName(std::string_view what, std::string_view name) {
  return CheckSize(what, name.size(), kMaxStoreNameBytes);
}

absl::Status CheckEntry(const std::string& whose, std::string_view key,
                        std::string_view value) {
  absl::Status fits = CheckName(whose + " key", key);
  fits.Update(CheckSize(whose + " value", value.size(), kMaxEntryBytes));
  return fits;
}

uint64_t StableHash(std::string_view bytes) { return Hash(bytes, 0); }

int64_t UnixMicros() {
  return std::chrono::duration_cast<std::chrono::microseconds>(
             std::chrono::system_clock::now().time_since_epoch())
      .count();
}

std::string Framed(std::string_view body) {
  return std::string(kFrameBytes, '\0').append(body);
}

std::string Framed(const google::protobuf::Message& body) {
  std::string record(kFrameBytes + body.ByteSizeLong(), '\0');
  std::ignore = body.SerializeWithCachedSizesToArray(
      reinterpret_cast<uint8_t*>(record.data() + kFrameBytes));
  return record;
}

Sealer::Sealer(const StreamId& stream)
    : seed_(Hash(stream.id, Hash(stream.type, 0))) {}

void Sealer::SealEvent(uint64_t sequence, std::string& record) const {
  Seal(EventPlace(seed_, sequence), record);
}

void Sealer::SealSnapshot(StoreRecord& snapshot) const {
  Seal(SnapshotPlace(seed_, snapshot.sequence), snapshot.bytes);
}

void Sealer::SealEntry(StoreEntry& entry) const {
  Seal(EntryPlace(seed_, entry.key), entry.bytes);
}

absl::Status Sealer::OpenEvent(const StoreRecord& event,
                               google::protobuf::Message& body) const {
  return Open("event", EventPlace(seed_, event.sequence), event, body);
}

absl::Status Sealer::OpenSnapshot(const StoreRecord& snapshot,
                                  google::protobuf::Message& body) const {
  return Open("snapshot", SnapshotPlace(seed_, snapshot.sequence), snapshot,
              body);
}

absl::StatusOr<std::string_view> Sealer::OpenEntry(
    const StoreEntry& entry) const {
  if (IsSound(EntryPlace(seed_, entry.key), entry.bytes)) {
    return BodyOf(entry.bytes);
  }
  return Unreadable("an entry", entry.bytes);
}

absl::Status Within(std::string_view context, const absl::Status& error) {
  absl::Status wider(error.code(),
                     absl::StrCat(std::string(context), ": ", error.message()));
  error.ForEachPayload([&](absl::string_view key, const absl::Cord& value) {
    wider.SetPayload(key, value);
  });
  return wider;
}

}  // namespace troupe::persistence

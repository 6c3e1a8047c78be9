#include "node/src/cli/json_splitter.h"

#include <cerrno>
#include <cstring>

#include "absl/strings/ascii.h"
#include "node/src/text.h"
#include "troupe/core/internal/utf8.h"

namespace troupe::node {

using internal::kByteOrderMark;

absl::StatusOr<std::optional<std::string>> JsonSplitter::Next() {
  const int first = SkipGap();
  start_line_ = line_;
  if (first == '{') return TakeRestOfObject();
  if (first == 0xFF || first == 0xFE || first == 0) {
    return Invalid("this looks like UTF-16; save it as UTF-8");
  }
  if (first != EOF) {
    return Invalid("a message is a JSON object, which starts with '{', not ",
                   Quote(std::string(1, first)));
  }
  if (in_array_ || std::ferror(stream_)) return EndedEarly("array");
  return std::nullopt;
}

int JsonSplitter::Take() {
  const int byte = getc_unlocked(stream_);
  if (byte == '\n') ++line_;
  return byte;
}

int JsonSplitter::SkipGap() {
  while (true) {
    const int byte = Take();
    if (byte == EOF) return byte;
    if (byte == (in_array_ ? ']' : '[')) {
      in_array_ = !in_array_;
    } else if (static_cast<char>(byte) == kByteOrderMark.front()) {
      for (const char next : kByteOrderMark.substr(1)) {
        if (Take() != static_cast<unsigned char>(next)) return byte;
      }
    } else if (!absl::ascii_isspace(byte) && !(in_array_ && byte == ',')) {
      return byte;
    }
  }
}

absl::StatusOr<std::string> JsonSplitter::TakeRestOfObject() {
  std::string object = "{";
  bool in_string = false;
  bool escaped = false;
  for (size_t depth = 1; depth > 0;) {
    const int byte = Take();
    if (byte == EOF) return EndedEarly("object");
    if (object.size() == kMaxJsonObjectBytes) {
      return Invalid("the object is larger than ",
                     FormatSize(kMaxJsonObjectBytes));
    }
    object += static_cast<char>(byte);
    if (!in_string) {
      in_string = byte == '"';
      depth += (byte == '{') - (byte == '}');
    } else if (byte == '\n') {
      return Invalid("a string is not closed on its line");
    } else {
      in_string = escaped || byte != '"';
      escaped = !escaped && byte == '\\';
    }
  }
  return object;
}

absl::Status JsonSplitter::EndedEarly(const char* what) const {
  if (std::ferror(stream_))
    return Invalid("cannot be read: ", std::strerror(errno));
  return Invalid("the input ends inside an ", what);
}

}  // namespace troupe::node

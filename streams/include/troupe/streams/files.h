// Files, read and written on the pool for blocking calls.
#ifndef TROUPE_STREAMS_FILES_H_
#define TROUPE_STREAMS_FILES_H_

#include <cstddef>
#include <cstdint>
#include <string>

#include "troupe/streams/source.h"

namespace troupe::streams {

// The lines of a file, without their "\n" or "\r\n". The last need not have
// one, and the first loses a UTF-8 byte order mark. A line longer than
// `max_line_bytes` fails with ResourceExhausted. `path` may be a pipe.
Source<std::string> FileLines(std::string path,
                              size_t max_line_bytes = 1 << 20);

struct FileOptions {
  bool append = false;  // Otherwise the file is emptied first.
  bool sync = false;    // Whether the result waits until it is on the disk.
  std::string after_each = "\n";
};

// Writes each element as a line, and gives the number of bytes. If the input
// fails, what came before is written first. `path` may be a pipe: the stream
// waits for a reader, and fails if that leaves.
Sink<std::string, uint64_t> ToFile(std::string path, FileOptions options = {});

}  // namespace troupe::streams

#endif  // TROUPE_STREAMS_FILES_H_

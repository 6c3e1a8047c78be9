// Back-pressured pipelines on actors. docs/streams.md is the manual.
//
//   absl::StatusOr<int> sum = Range(0, 100)
//                                 .Filter([](int n) { return n % 2 == 0; })
//                                 .Run(system, Fold(0, std::plus<>()))
//                                 .Wait();
#ifndef TROUPE_STREAMS_STREAMS_H_
#define TROUPE_STREAMS_STREAMS_H_

#include "troupe/streams/files.h"
#include "troupe/streams/hubs.h"
#include "troupe/streams/kill_switch.h"
#include "troupe/streams/operator.h"
#include "troupe/streams/queue.h"
#include "troupe/streams/sinks.h"
#include "troupe/streams/source.h"
#include "troupe/streams/sources.h"

#endif  // TROUPE_STREAMS_STREAMS_H_

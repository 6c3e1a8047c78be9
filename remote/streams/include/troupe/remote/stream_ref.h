// References to sources and sinks, which travel in protobuf messages: import
// "troupe/v1/stream.proto". Link troupe::remote_streams.
//
// A reference serves one run, on any node. Elements keep their order and their
// back-pressure. If the connection breaks or the other node is dropped, both
// ends fail with Unavailable.
#ifndef TROUPE_REMOTE_STREAM_REF_H_
#define TROUPE_REMOTE_STREAM_REF_H_

#include <chrono>
#include <utility>

#include "troupe/remote/internal/stream_ends.h"
#include "troupe/streams/sources.h"
#include "troupe/v1/stream.pb.h"

namespace troupe::streams {

// How long the two ends have to meet, before they fail with DeadlineExceeded.
inline constexpr Duration kAttachTimeout = std::chrono::seconds(30);

template <class T>
concept ProtobufElement = troupe::internal::ProtobufMessage<T>;

template <class Reference, class R>
struct Offered {
  Reference ref;   // To send.
  Running<R> run;  // This node's part of the stream.
};

// `source` starts when somebody runs the reference. The result is Done once the
// other node has received all of it, or has cancelled.
template <ProtobufElement T>
Offered<v1::SourceRef, Done> OfferSource(ActorSystem& system,
                                         const Source<T>& source,
                                         Duration timeout = kAttachTimeout) {
  const auto link =
      internal::MakeLink<T>(system, /*produces=*/true, std::nullopt, timeout);
  v1::SourceRef ref;
  ref.set_uri(link->uri());
  const Sink<T> sink(Flow<T>().template Add<internal::SendStage<T>>(link));
  return {std::move(ref), source.Run(system, sink)};
}

template <ProtobufElement T>
Source<T> FromSourceRef(const v1::SourceRef& ref) {
  return Defer([uri = ref.uri()](const Context& context) {
    return MakeSource<internal::ReceiveStage<T>>(internal::MakeLink<T>(
        context.system(), /*produces=*/false, uri, kAttachTimeout));
  });
}

// The result is that of `sink`.
template <ProtobufElement T, SinkFor<T> S>
Offered<v1::SinkRef, internal::SinkResult<S, T>> OfferSink(
    ActorSystem& system, const S& sink, Duration timeout = kAttachTimeout) {
  const auto link =
      internal::MakeLink<T>(system, /*produces=*/false, std::nullopt, timeout);
  v1::SinkRef ref;
  ref.set_uri(link->uri());
  return {std::move(ref),
          MakeSource<internal::ReceiveStage<T>>(link).Run(system, sink)};
}

// It gives Done once the other node has received all, or has cancelled, which
// it also does when its sink fails.
template <ProtobufElement T>
Sink<T> ToSinkRef(const v1::SinkRef& ref) {
  return Sink<T>(Flow<T, Done>([uri = ref.uri()](const Source<T>& in) {
    return Defer([uri, in](const Context& context) {
      return MakeSource<internal::SendStage<T>>(
          in, internal::MakeLink<T>(context.system(), /*produces=*/true, uri,
                                    kAttachTimeout));
    });
  }));
}

}  // namespace troupe::streams

#endif  // TROUPE_REMOTE_STREAM_REF_H_

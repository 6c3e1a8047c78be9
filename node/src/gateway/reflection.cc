// gRPC's own reflection library adds itself to every server of a process that
// links it, the host program's included.
#include "node/src/gateway/reflection.h"

#include <algorithm>
#include <atomic>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/descriptor.pb.h"
#include "troupe/v1/gateway.grpc.pb.h"
#include "troupe/v1/reflection.pb.h"

namespace troupe::node {
namespace {

namespace pb = google::protobuf;
using Request = v1::ReflectionRequest;
using Response = v1::ReflectionResponse;
using Stream = grpc::ServerReaderWriter<Response, Request>;

constexpr const char* kMethods[] = {
    "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
    "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"};
constexpr const char* kServices[] = {"grpc.health.v1.Health",
                                     "troupe.v1.Gateway"};

void Refuse(grpc::StatusCode code, const char* cause, Response& response) {
  response.mutable_error()->set_code(code);
  response.mutable_error()->set_message(cause);
}

// Adds `file`, which may be null, and then all that it imports.
void AddFiles(const pb::FileDescriptor* file, Response& response) {
  if (file == nullptr) return Refuse(grpc::NOT_FOUND, "no such file", response);
  std::vector<const pb::FileDescriptor*> files = {file};
  for (size_t next = 0; next < files.size(); ++next) {
    file = files[next];
    pb::FileDescriptorProto proto;
    file->CopyTo(&proto);
    response.mutable_files()->add_files(proto.SerializeAsString());
    for (int i = 0; i < file->dependency_count(); ++i) {
      if (std::ranges::count(files, file->dependency(i)) == 0)
        files.push_back(file->dependency(i));
    }
  }
}

void Answer(const Request& request, Response& response) {
  const pb::DescriptorPool& pool = *pb::DescriptorPool::generated_pool();
  switch (request.question_case()) {
    case Request::kFileNamed:
      return AddFiles(pool.FindFileByName(request.file_named()), response);
    case Request::kFileWithSymbol:
      return AddFiles(pool.FindFileContainingSymbol(request.file_with_symbol()),
                      response);
    case Request::kFileWithExtension: {
      const Request::Extension& wanted = request.file_with_extension();
      const pb::Descriptor* type = pool.FindMessageTypeByName(wanted.type());
      const pb::FieldDescriptor* field =
          type ? pool.FindExtensionByNumber(type, wanted.number()) : nullptr;
      return AddFiles(field ? field->file() : nullptr, response);
    }
    case Request::kExtensionsOf: {
      const pb::Descriptor* type =
          pool.FindMessageTypeByName(request.extensions_of());
      if (!type) return Refuse(grpc::NOT_FOUND, "no such type", response);
      std::vector<const pb::FieldDescriptor*> fields;
      pool.FindAllExtensions(type, &fields);
      response.mutable_extensions()->set_type(request.extensions_of());
      for (const pb::FieldDescriptor* field : fields)
        response.mutable_extensions()->add_numbers(field->number());
      return;
    }
    case Request::kServices:
      for (const char* name : kServices)
        response.mutable_services()->add_services()->set_name(name);
      return;
    case Request::QUESTION_NOT_SET:
      return Refuse(grpc::UNIMPLEMENTED, "no such question", response);
  }
}

class Reflection final : public grpc::Service {
 public:
  // As generated code would, had the service a name of ours.
  Reflection() {
    using grpc::internal::RpcServiceMethod;
    using Handler =
        grpc::internal::BidiStreamingHandler<Reflection, Request, Response>;
    for (const char* method : kMethods) {
      AddMethod(new RpcServiceMethod(method, RpcServiceMethod::BIDI_STREAMING,
                                     new Handler(&Reflection::Serve, this)));
    }
  }

 private:
  // Each holds a thread.
  static constexpr int kMostStreams = 128;

  grpc::Status Serve(grpc::ServerContext*, Stream* stream) {
    const absl::Cleanup release = [this] { --streams_; };
    if (++streams_ > kMostStreams)
      return {grpc::RESOURCE_EXHAUSTED, "too many are using reflection"};
    for (Request request; stream->Read(&request);) {
      Response response;
      response.set_host(request.host());
      *response.mutable_request() = request;
      Answer(request, response);
      if (!stream->Write(response)) break;
    }
    return grpc::Status::OK;
  }

  std::atomic<int> streams_ = 0;  // Only a count: it orders nothing.
};

}  // namespace

std::shared_ptr<grpc::Service> MakeReflectionService() {
  return std::make_shared<Reflection>();
}

}  // namespace troupe::node

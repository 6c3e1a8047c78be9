# The modules that client.py imports. tests/system/client runs it.
set(protos troupe/v1/gateway.proto troupe/demo/demo.proto)
list(TRANSFORM protos PREPEND ${PROJECT_SOURCE_DIR}/proto/)
add_custom_command(
  OUTPUT troupe/v1/gateway_pb2.py
  COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR}/proto --python_out=. --grpc_python_out=.
          --plugin=protoc-gen-grpc_python=$<TARGET_FILE:gRPC::grpc_python_plugin> ${protos}
  DEPENDS ${protos}
  VERBATIM)
add_custom_target(example_python DEPENDS troupe/v1/gateway_pb2.py)

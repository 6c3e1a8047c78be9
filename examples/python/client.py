"""Talks to a cluster through its public gRPC service.

Usage: client.py HOST:PORT, with the modules that protoc makes from proto/ on PYTHONPATH.
"""
import sys

import grpc
from troupe.demo import demo_pb2
from troupe.v1 import gateway_pb2, gateway_pb2_grpc


def main(address: str) -> None:
    channel = grpc.insecure_channel(address, options=[("grpc.enable_http_proxy", 0)])
    node = gateway_pb2_grpc.GatewayStub(channel)

    # Ask an entity, in protobuf's binary form.
    add = gateway_pb2.Payload(
        type="troupe.demo.Add", binary=demo_pb2.Add(amount=2).SerializeToString())
    reply = node.Ask(gateway_pb2.SendRequest(target="/entity/counter/alice", message=add))
    print("alice has", demo_pb2.Count.FromString(reply.binary).value)

    # Subscribe and publish, in JSON. The first item says that every node knows.
    news = node.Subscribe(gateway_pb2.SubscribeRequest(topic="news", json=True))
    next(news)
    ping = gateway_pb2.Payload(type="troupe.demo.Ping", json=b'{"text": "hello"}')
    node.Tell(gateway_pb2.SendRequest(target="/topic/news", message=ping))
    print("news:", next(news).message.json.decode())
    news.cancel()

    # A failure says whether the message may have been handled.
    try:
        node.Ask(gateway_pb2.SendRequest(target="/user/nobody", message=ping))
    except grpc.RpcError as error:
        print(error.code().name, dict(error.trailing_metadata())["troupe-outcome"])


if __name__ == "__main__":
    main(sys.argv[1])

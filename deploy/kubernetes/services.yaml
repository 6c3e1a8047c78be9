# The seeds. A pod is ready only once it has joined, so its address must be here before that.
apiVersion: v1
kind: Service
metadata:
  name: troupe-peers
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: troupe}
  ports:
    - {name: grpc, port: 2551}
---
# For clients: only the pods that are ready.
apiVersion: v1
kind: Service
metadata:
  name: troupe
spec:
  selector: {app: troupe}
  ports:
    - {name: grpc, port: 2551}
    - {name: http, port: 8551}

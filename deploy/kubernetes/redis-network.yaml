apiVersion: v1
kind: Service
metadata:
  name: troupe-redis
spec:
  selector: {app: troupe-redis}
  ports:
    - {name: redis, port: 6379}
---
# This Redis has no password, so only the nodes may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: troupe-redis
spec:
  podSelector:
    matchLabels: {app: troupe-redis}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: troupe}
      ports:
        - port: 6379

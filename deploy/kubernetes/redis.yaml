# One Redis as the journal. While it is down, persistent entities take no writes.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: troupe-redis
spec:
  replicas: 1
  serviceName: troupe-redis
  selector:
    matchLabels: {app: troupe-redis}
  template:
    metadata:
      labels: {app: troupe-redis}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        fsGroup: 999
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: redis
          image: redis:7
          # A journal needs each write synced, and nothing evicted.
          args: [redis-server, --appendonly, "yes", --appendfsync, always,
                 --maxmemory-policy, noeviction, --protected-mode, "no"]
          readinessProbe:
            exec: {command: [sh, -c, "redis-cli ping | grep -q PONG"]}
            periodSeconds: 2
          resources:
            requests: {cpu: 250m, memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}

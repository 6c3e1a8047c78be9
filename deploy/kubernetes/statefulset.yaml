apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: troupe
spec:
  replicas: 3
  serviceName: troupe-peers
  # No pod is ready until a majority run, so none may wait for the one before.
  podManagementPolicy: Parallel
  minReadySeconds: 5
  selector:
    matchLabels: {app: troupe}
  template:
    metadata:
      labels: {app: troupe}
    spec:
      # More than node.drain and node.shutdown_timeout together.
      terminationGracePeriodSeconds: 40
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: troupe}
      containers:
        - name: troupe
          image: troupe
          args: [node, /etc/troupe/node.yaml]
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
          ports:
            - {name: grpc, containerPort: 2551}
            - {name: http, containerPort: 8551}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 120
          # Not /readyz: a restart does nothing for a node that is cut off or has no journal.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            failureThreshold: 2
          # No CPU limit: a throttled node is late with its lease.
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/troupe, readOnly: true}
            - {name: data, mountPath: /var/lib/troupe}
      volumes:
        - name: config
          projected:
            defaultMode: 0440
            sources:
              - configMap: {name: troupe-config}
              - secret:
                  name: troupe-tls
                  items:
                    - {key: ca.crt, path: tls/ca.crt}
                    - {key: node.crt, path: tls/node.crt}
                    - {key: node.key, path: tls/node.key}
                    - {key: token, path: tls/token}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}

# troupe certs deploy/kubernetes/tls && kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [statefulset.yaml, services.yaml, disruption-budget.yaml, redis.yaml, redis-network.yaml]
images:
  - {name: troupe, newName: registry.example.com/troupe, newTag: 0.1.0}
# A changed file gets a new name, which restarts the pods one by one.
configMapGenerator:
  - {name: troupe-config, files: [node.yaml]}
# Renewed certificates keep the name, and reach the running pods.
secretGenerator:
  - name: troupe-tls
    files: [tls/ca.crt, tls/node.crt, tls/node.key, tls/token]
    options: {disableNameSuffixHash: true}

apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: troupe
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: troupe}

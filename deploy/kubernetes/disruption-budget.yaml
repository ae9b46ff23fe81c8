apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: livebeam
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: livebeam

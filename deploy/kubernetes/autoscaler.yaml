# Needs an adapter that offers Prometheus's livebeam_queued_segments as a custom metric of pods.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: livebeam
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: livebeam}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    # Not CPU: one stream keeps a replica's cores busy, though it has room for dozens more.
    - type: Pods
      pods:
        metric: {name: livebeam_queued_segments}
        target: {type: AverageValue, averageValue: "16"}
  behavior:
    scaleDown:
      # An empty queue does not say how much room is left, so replicas go one at a time.
      stabilizationWindowSeconds: 300
      policies:
        - {type: Pods, value: 1, periodSeconds: 300}

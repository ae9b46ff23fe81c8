apiVersion: apps/v1
kind: Deployment
metadata:
  name: livebeam
spec:
  # No `replicas`: the autoscaler sets it.
  selector:
    matchLabels:
      app.kubernetes.io/name: livebeam
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/name: livebeam
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9090"
    spec:
      # More than the drain delay and the grace period together.
      terminationGracePeriodSeconds: 40
      # The Service's own variables would begin with LIVEBEAM_ too.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: livebeam
          image: livebeam:0.2.0
          env:
            - {name: LIVEBEAM_LISTEN, value: "0.0.0.0:50051"}
            - {name: LIVEBEAM_HTTP_LISTEN, value: "0.0.0.0:8050"}
            - {name: LIVEBEAM_ADMIN_LISTEN, value: "0.0.0.0:9090"}
            - {name: LIVEBEAM_TLS_CERT, value: /etc/livebeam/tls/tls.crt}
            - {name: LIVEBEAM_TLS_KEY, value: /etc/livebeam/tls/tls.key}
            - {name: LIVEBEAM_DRAIN_DELAY, value: "5"}
            - {name: LIVEBEAM_GRACE_PERIOD, value: "25"}
            # Clients look the Service up again when a connection ends, and so find new replicas.
            - {name: LIVEBEAM_MAX_CONNECTION_AGE, value: "60"}
            - name: LIVEBEAM_TOKEN
              valueFrom:
                secretKeyRef: {name: livebeam-tokens, key: tokens}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: https, containerPort: 8050}
            - {name: admin, containerPort: 9090}
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
          # It answers while the model loads, so there is no need for a startup probe.
          livenessProbe:
            httpGet: {path: /livez, port: admin}
            initialDelaySeconds: 10
            periodSeconds: 10
            timeoutSeconds: 5
          resources:
            # The server runs as many threads as its CPU limit. The memory holds one model and its
            # full --cache-mb: add about 2.5Gi for each further model in the image.
            requests: {cpu: "2", memory: 4Gi}
            limits: {cpu: "2", memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: tls, mountPath: /etc/livebeam/tls, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tls
          secret: {secretName: livebeam-tls}
        - name: tmp
          emptyDir: {}

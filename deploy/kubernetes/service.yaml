# Headless, so that a client of dns:///livebeam:50051 spreads its calls over every ready replica.
# A cluster IP would pin all of a client's calls to one.
apiVersion: v1
kind: Service
metadata:
  name: livebeam
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: livebeam
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
    - {name: https, port: 8050, targetPort: https}

# For sites: any ready worker answers for any topic.
apiVersion: v1
kind: Service
metadata:
  name: streamapp
spec:
  selector:
    app.kubernetes.io/name: streamapp
  ports:
    - {name: http, port: 80, targetPort: http}
---
# For Prometheus: every worker, ready or not.
apiVersion: v1
kind: Service
metadata:
  name: streamapp-workers
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: streamapp
  ports:
    - {name: http, port: 6066, targetPort: http}

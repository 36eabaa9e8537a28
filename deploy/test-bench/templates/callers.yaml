# Load comes from inside the cluster. `kubectl port-forward` would pick one pod, and skip the Service.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: test-bench-callers
spec:
  selector:
    matchLabels: { app: test-bench-callers }
  template:
    metadata:
      labels: { app: test-bench-callers }
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 1
      containers:
        - name: callers
          image: {{ required "Set callersImage." .Values.callersImage | quote }}
          imagePullPolicy: IfNotPresent
          command: [sleep, infinity]

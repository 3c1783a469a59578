# Three nodes. Push an image built from the Dockerfile, put its name below, and then:
#
#   kubectl create secret generic plait \
#     --from-literal=PLAIT_ROOT_KEY=$(openssl rand -hex 16) --from-literal=PLAIT_CLUSTER_SECRET=$(openssl rand -hex 32)
#   kubectl apply -f kubernetes.yaml
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: plait
spec:
  replicas: 3
  serviceName: plait-peers
  # One node alone is never ready, so in order the second would never start.
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app: plait }
  template:
    metadata:
      labels: { app: plait }
    spec:
      # The variables for the Service "plait" would begin with PLAIT_, as settings do.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          labelSelector:
            matchLabels: { app: plait }
      containers:
        - name: plait
          image: plait:latest
          args: [serve]
          envFrom:
            - secretRef: { name: plait }
          env:
            - name: PLAIT_NAME
              valueFrom:
                fieldRef: { fieldPath: metadata.name }
            - name: POD_IP
              valueFrom:
                fieldRef: { fieldPath: status.podIP }
            # The brackets make this valid for IPv6 too.
            - { name: PLAIT_CLUSTER_LISTEN, value: "[$(POD_IP)]:7575" }
            - { name: PLAIT_LISTEN, value: ":7475" }
            - { name: PLAIT_JOIN, value: "plait-peers:7575" }
            # Leave this at 3 when you add replicas.
            - { name: PLAIT_BOOTSTRAP_EXPECT, value: "3" }
            - { name: PLAIT_DATA, value: /data/plait }
          ports:
            - { name: http, containerPort: 7475 }
            - { name: cluster, containerPort: 7575 }
            - { name: gossip, containerPort: 7575, protocol: UDP }
            - { name: actors, containerPort: 7576 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 1
            failureThreshold: 2
          resources:
            requests: { cpu: "1", memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 20Gi }
---
# The nodes find each other here, before any of them is ready.
apiVersion: v1
kind: Service
metadata:
  name: plait-peers
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: { app: plait }
  ports:
    - { name: cluster, port: 7575 }
---
# Clients connect here.
apiVersion: v1
kind: Service
metadata:
  name: plait
spec:
  selector: { app: plait }
  ports:
    - { name: http, port: 7475 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: plait
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: plait }

# Three nodes, for Kubernetes 1.28 or later. Put your own registry's name for the image below.
# Clients in the cluster connect to klamm.NAMESPACE.svc:9092. Nothing here is secured.
apiVersion: v1
kind: Service
metadata:
  name: klamm
spec:
  clusterIP: None
  # The nodes have to find one another before any of them is ready.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: klamm}
  ports:
    - {name: kafka, port: 9092}
    - {name: http, port: 9404}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: klamm
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: klamm}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: klamm
spec:
  serviceName: klamm
  replicas: 3
  # A cluster is founded only once all three answer. Updates still go one pod at a time.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: klamm}
  template:
    metadata:
      labels: {app.kubernetes.io/name: klamm}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 120
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: DoNotSchedule
          labelSelector:
            matchLabels: {app.kubernetes.io/name: klamm}
      containers:
        - name: klamm
          image: klamm
          imagePullPolicy: IfNotPresent
          env:
            - name: POD
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            - name: KAFKA_NODE_ID
              valueFrom:
                fieldRef:
                  fieldPath: metadata.labels['apps.kubernetes.io/pod-index']
            - name: DOMAIN
              value: klamm.$(NAMESPACE).svc
            - name: KAFKA_LISTENERS
              value: PLAINTEXT://:9092,CONTROLLER://:9093
            - name: KAFKA_ADVERTISED_LISTENERS
              value: PLAINTEXT://$(POD).$(DOMAIN):9092
            - name: KAFKA_CONTROLLER_LISTENER_NAMES
              value: CONTROLLER
            - name: KAFKA_CONTROLLER_QUORUM_VOTERS
              value: 0@klamm-0.$(DOMAIN):9093,1@klamm-1.$(DOMAIN):9093,2@klamm-2.$(DOMAIN):9093
            - name: KAFKA_DEFAULT_REPLICATION_FACTOR
              value: "3"
            - name: KAFKA_MIN_INSYNC_REPLICAS
              value: "2"
            - name: KAFKA_REPLICA_PLACER_CLASS_NAME
              value: BalancedReplicaPlacer
          ports:
            - {name: kafka, containerPort: 9092}
            - {name: controller, containerPort: 9093}
            - {name: etcd, containerPort: 10393}
            - {name: http, containerPort: 9404}
          # The first stays up through recovery and the loss of a quorum. The second waits until
          # the node's replicas have caught up, and so paces a rolling update.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /var/lib/kafka/data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}

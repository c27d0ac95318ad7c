# Training on GPU workers under KubeRay 1.6 or later: `kubectl apply -f deploy/kuberay-job.yaml`.
# It needs the image of deploy/Dockerfile, which holds the privacy settings, in a registry that the cluster reads,
# and a ReadWriteMany claim `caue-data` with a corpus in /data/corpus. A retry resumes from the last checkpoint.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: caue-train
spec:
  entrypoint: >-
    /app/train/caue.py --config paper-gru --corpus /data/corpus --output /data/runs/paper-gru
    --set cluster.gpu=true --set cluster.workers=2
  backoffLimit: 2
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: 2.61.0
    authOptions:
      mode: token
    headGroupSpec:
      rayStartParams:
        num-cpus: "0" # The head hands out the shards and writes the results.
        disable-usage-stats: "true"
      template:
        spec:
          securityContext: &security
            runAsNonRoot: true
            fsGroup: 1000
          containers:
            - name: ray-head
              image: &image caue-ehr:0.1.0
              resources:
                requests: {cpu: "4", memory: 16Gi}
                limits: {cpu: "4", memory: 16Gi}
              volumeMounts: &mounts
                - {name: data, mountPath: /data}
          volumes: &volumes
            - name: data
              persistentVolumeClaim: {claimName: caue-data}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 2
        minReplicas: 2
        maxReplicas: 2
        rayStartParams:
          disable-usage-stats: "true"
        template:
          spec:
            securityContext: *security
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: ray-worker
                image: *image
                resources:
                  requests: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}
                  limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}
                volumeMounts: *mounts
            volumes: *volumes

# Serves a language model from S3 on one GPU, and lets the node go when no request comes.
# Put your own namespace, group and bucket here. The team's `iamPolicies` must let it read the bucket.
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata: {name: summarizer, namespace: nlp}
spec:
  predictor:
    minReplicas: 0
    maxReplicas: 2
    # This service account has the team's role in AWS, so no key is needed.
    serviceAccountName: default-editor
    nodeSelector: {gpufleet/group: notebooks}
    # Without this, the model could not use a spot group.
    tolerations: [{key: gpufleet/capacity, value: spot, effect: NoSchedule}]
    model:
      modelFormat: {name: huggingface}
      storageUri: s3://lab-models/summarizer
      resources:
        requests: {cpu: "2", memory: 10Gi}
        limits: {cpu: "2", memory: 10Gi, nvidia.com/gpu: "1"}

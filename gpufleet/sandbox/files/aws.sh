#!/bin/bash
# `aws eks get-token` for machines without the AWS CLI. Other commands go to the real one.
if [[ "$1 $2" != "eks get-token" ]]; then
  real=$(type -ap aws | grep -vxF "$0" | head -n 1)
  [[ $real ]] || { echo "aws: the sandbox has only 'eks get-token'; install the AWS CLI" >&2; exit 127; }
  exec "$real" "$@"
fi
url="$AWS_ENDPOINT_URL/?Action=GetCallerIdentity&X-Amz-Credential=$AWS_ACCESS_KEY_ID/"
token=$(printf %s "$url" | base64 | tr -d '\n=' | tr '+/' '-_')
echo '{"apiVersion": "client.authentication.k8s.io/v1beta1", "kind": "ExecCredential",'
echo " \"status\": {\"token\": \"k8s-aws-v1.$token\"}}"

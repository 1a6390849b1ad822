#!/bin/bash
# `aws eks get-token` for machines without the AWS CLI. Other commands go to the real one.
stand_in=("$PULUMI_PYTHON_CMD" -m gpufleet.sandbox.aws_cli "$@")
if [[ "$1 $2" != "eks get-token" ]]; then
  real=$(type -ap aws | grep -vxF "$0" | head -n 1)
  if [[ "$1 $2" == "sts get-caller-identity" ]]; then
    # A preview runs this, and an older CLI would ignore the variable.
    [[ $real ]] && exec "$real" "$@" --endpoint-url "$AWS_ENDPOINT_URL"
    exec "${stand_in[@]}"
  fi
  [[ $real ]] || { echo "aws: the sandbox does not have '$1 $2'; install the AWS CLI" >&2; exit 127; }
  exec "$real" "$@"
fi
key=$AWS_ACCESS_KEY_ID
# kubectl runs this on every call, so Python starts only if the key must be looked up.
if [[ ! $key || " $*" =~ \ --(profile|role-arn) ]]; then
  key=$("${stand_in[@]}") || exit
fi
url="$AWS_ENDPOINT_URL/?Action=GetCallerIdentity&X-Amz-Credential=$key/"
token=$(printf %s "$url" | base64 | tr -d '\n=' | tr '+/' '-_')
echo '{"apiVersion": "client.authentication.k8s.io/v1beta1", "kind": "ExecCredential",'
echo " \"status\": {\"token\": \"k8s-aws-v1.$token\"}}"

#!/bin/sh
# A four-task spot job loses a VM, retries that task, and succeeds.
#
#   batchsim serve --scenario examples/gcloud_spot.yaml &
#   sh examples/gcloud_spot.sh
set -eu

exports=$(batchsim env)
eval "$exports"
export CLOUDSDK_BATCH_LOCATION=us-central1

gcloud batch jobs submit render --format=none --config - <<'JOB'
taskGroups:
  - taskCount: 4
    taskSpec:
      runnables:
        - script: {text: ./render --frame $BATCH_TASK_INDEX}
      maxRetryCount: 2
      lifecyclePolicies:
        - {action: RETRY_TASK, actionCondition: {exitCodes: [50001]}}
allocationPolicy:
  instances:
    - policy: {machineType: e2-standard-2, provisioningModel: SPOT}
JOB

# Asking again is what moves the clock, so there is no need to sleep.
state=
until [ "$state" = SUCCEEDED ] || [ "$state" = FAILED ]; do
    state=$(gcloud batch jobs describe render --format='value(status.state)')
    echo "$state"
done

gcloud batch jobs describe render --format='yaml(status.runDuration, status.taskGroups.group0.counts)'
gcloud batch tasks list --job render \
    --format='table(name.basename():label=TASK, status.state, status.statusEvents[].taskState.list():label=HISTORY)'
gcloud batch tasks describe 2 --job render --task_group group0 \
    --format='value[delimiter="\n"](status.statusEvents[].description)'

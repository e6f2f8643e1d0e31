#!/bin/sh
# Updates a group of ten instances, sees three fail, and reruns just those, with the oci command.
#
#     batchsim run --scenario examples/oci_rerun.yaml -- sh examples/oci_rerun.sh
set -eu

hub() { oci os-management-hub "$@" --raw-output; }

report() {
    # The oci command cannot wait for a group's action, so this polls.
    until status=$(hub work-request get --work-request-id "$2" --query 'data."time-finished" && data.status || `""`')
        [ -n "$status" ]; do :; done
    reached="join(', ', data.resources[?\"entity-type\" == 'INSTANCE'].identifier)"
    echo "$1 $status on $(hub work-request get --work-request-id "$2" --query "$reached")"
    hub work-request list-errors --work-request-id "$2" --all --query 'data.items[].message'
}

group=$(hub managed-instance-group list --display-name web --all --query 'data.items[0].id')
update=$(hub managed-instance-group update-all-packages --group-id "$group" --update-types '["ALL"]' \
    --query '"opc-work-request-id"')
report Update "$update"
rerun=$(hub work-request rerun --work-request-id "$update" --query '"opc-work-request-id"')
report Rerun "$rerun"

#!/bin/sh
# Updates a group of ten instances, sees three fail, and reruns just those, with the oci command.
#
#     batchsim run --scenario examples/oci_rerun.yaml -- sh examples/oci_rerun.sh
set -eu

hub() { oci os-management-hub "$@" --raw-output; }

wait_and_report() {
    while :; do
        status=$(hub work-request get --work-request-id "$2" --query data.status)
        case $status in SUCCEEDED | FAILED | CANCELED) break ;; esac
        sleep 1
    done
    instances="join(', ', data.resources[?\"entity-type\" == 'INSTANCE'].identifier)"
    echo "$1 $status on $(hub work-request get --work-request-id "$2" --query "$instances")"
}

group=$(hub managed-instance-group list --display-name web --all --query 'data.items[0].id')
update=$(hub managed-instance-group update-all-packages --group-id "$group" --update-types '["ALL"]' \
    --query '"opc-work-request-id"')
wait_and_report Update "$update"
hub work-request list-errors --work-request-id "$update" --all --query 'data.items[].message'

rerun=$(hub work-request rerun --work-request-id "$update" --query '"opc-work-request-id"')
wait_and_report Rerun "$rerun"

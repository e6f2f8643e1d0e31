"""Updates a group of ten instances, sees three fail, and reruns just those.

batchsim run --scenario examples/oci_rerun.yaml -- python examples/oci_rerun.py
"""

import oci
from oci.os_management_hub import ManagedInstanceClient, ManagedInstanceGroupClient, WorkRequestClient, models


def main():
    config = oci.config.from_file()
    instances = ManagedInstanceClient(config)
    groups = ManagedInstanceGroupClient(config)
    requests = WorkRequestClient(config)

    (group,) = groups.list_managed_instance_groups(display_name=["web"]).data.items
    names = {each.id: each.display_name for each in instances.list_managed_instances(group=group.id).data.items}

    def wait_and_report(title, response):
        first_look = requests.get_work_request(response.headers["opc-work-request-id"])
        final = ("SUCCEEDED", "FAILED", "CANCELED")
        request = oci.wait_until(requests, first_look, "status", final).data
        reached = [each for each in request.resources if each.entity_type == "INSTANCE"]
        print(f"{title} {request.status} on {', '.join(names[each.identifier] for each in reached)}")
        for each in reached:
            if each.action_type == "FAILED":
                print(f"  {names[each.identifier]} failed")
        return request

    details = models.UpdateAllPackagesOnManagedInstanceGroupDetails(update_types=["ALL"])
    update = wait_and_report("Update", groups.update_all_packages_on_managed_instance_group(group.id, details))
    if update.status == "FAILED":
        wait_and_report("Rerun", requests.rerun_work_request(update.id, models.RerunWorkRequestDetails()))


if __name__ == "__main__":
    main()

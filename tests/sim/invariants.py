"""What must hold of any simulation, whatever was done to it."""

# From the "Job states" page of the AWS Batch user guide. An array's parent goes from PENDING straight to its end.
AWS_TRANSITIONS = {
    "": {"SUBMITTED", "PENDING"},
    "SUBMITTED": {"PENDING", "RUNNABLE", "FAILED"},
    "PENDING": {"RUNNABLE", "SUCCEEDED", "FAILED"},
    "RUNNABLE": {"RUNNABLE", "STARTING", "FAILED"},
    "STARTING": {"RUNNING", "RUNNABLE", "FAILED"},
    "RUNNING": {"RUNNABLE", "SUCCEEDED", "FAILED"},
}


def check_fleet(sim):
    for instance in sim.fleet.instances.values():
        used = [sum(attempt.need[axis] for attempt in instance.attempts) for axis in range(3)]
        assert all(
            0 <= free <= room - taken
            for free, room, taken in zip(instance.free, instance.pool.machine.room, used, strict=True)
        )
        assert instance.ready or not instance.attempts


def check_history(sim):
    times = [transition.time_ms for transition in sim.journal.transitions]
    assert times == sorted(times)
    for transition in sim.journal.transitions:
        if transition.job.cloud == "aws":
            assert transition.state in AWS_TRANSITIONS.get(transition.before, ()), transition


def check_all_ended(sim):
    members = [member for job in sim.jobs for member in job.family()]
    assert [member.id for member in members if not member.done] == []
    assert all(attempt.ending for member in members for attempt in member.attempts)
    assert (sim.unfinished, sim.stored) == (0, len(members))
    assert all(instance.free == instance.pool.machine.room for instance in sim.fleet.instances.values())

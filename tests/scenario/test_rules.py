from random import Random

from batchsim.scenario.matching import Match, MatchList
from tests.support import QUICKSTART, describe, load, submit


def exit_codes(batch, job_id):
    return [attempt["container"].get("exitCode") for attempt in describe(batch, job_id)["attempts"]]


def test_the_first_match_wins_and_unmatched_rules_are_reported(engine, batch, control):
    matches = [
        {"cloud": ["google", "oci"]},
        {"cloud": ["oci", "aws"], "name": "train-*", "labels": {"team": "ml"}},
        {"name": ["a", "train-?"]},
        {"queue": "def*", "definition": "hello"},
    ]
    rules = [{"match": match, "attempts": [{"exit_code": code}]} for code, match in enumerate(matches)]
    load(engine, QUICKSTART, clock="instant", jobs=rules)
    job_ids = [submit(batch, "train-1", tags={"team": "ml"}), submit(batch, "train-1"), submit(batch, "train-10")]

    assert [exit_codes(batch, job_id) for job_id in job_ids] == [[1], [2], [3]]
    assert control("scenario")["unused"] == ["jobs[0] never matched a job"]


def test_the_last_entry_repeats(engine, batch):
    load(engine, QUICKSTART, clock="instant", jobs=[{"attempts": [{"exit_code": 1}, {"exit_code": 2}]}])
    assert exit_codes(batch, submit(batch, retryStrategy={"attempts": 4})) == [1, 2, 2, 2]


def test_a_rule_overrides_only_what_it_sets(engine, batch, control):
    load(engine, QUICKSTART, clock="instant", jobs=[{"attempts": [{"duration": "1h"}]}])
    job_id = submit(batch, containerOverrides={"command": ["sh", "-c", "echo try $AWS_BATCH_JOB_ATTEMPT; exit 4"]})
    job = describe(batch, job_id)

    assert (job["stoppedAt"] - job["startedAt"], job["container"]["exitCode"]) == (3_600_000, 4)
    assert control("log", job_id=job_id)["lines"][0]["text"] == "try 1"


def test_loading_the_same_seed_again_repeats_no_id(engine, batch):
    job_ids = set()
    for seed in (1, 1, 2, 1):
        load(engine, QUICKSTART, seed=seed)
        job_ids.add(submit(batch))
    assert len(job_ids) == 4


def test_the_index_finds_what_a_plain_search_finds():
    chance = Random(0)

    def text(letters):
        return "".join(chance.choices(letters, k=chance.randint(0, 3)))

    for _ in range(300):
        rules = [
            {field: text("ab*?") for field in chance.sample(["name", "queue", "cloud"], chance.randint(0, 3))}
            for _ in range(8)
        ]
        matches = [Match(rule) for rule in rules]
        fields = {"name": text("ab"), "queue": chance.choice([None, text("ab")]), "cloud": "a"}.get
        assert MatchList(matches).first(fields) == next((at for at, match in enumerate(matches) if match(fields)), None)

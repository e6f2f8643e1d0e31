"""What the dashboard is given to draw. tests/slow/test_dashboard.py looks at the page itself."""

import json
import re
from urllib.request import urlopen

from batchsim.server.dashboard import report_html
from tests.support import QUICKSTART, load, submit
from tests.ui.support import submit_many

START = "2030-01-01T00:00:00Z"


def saved(engine):
    return json.loads(re.search(r'<script id="saved"[^>]*>(.*?)</script', report_html(engine), re.DOTALL)[1])


def test_the_page_is_locked_down(server):
    with urlopen(f"{server.url}/_batchsim") as response:
        page = response.read().decode()

    assert response.headers["content-security-policy"] == "frame-ancestors 'none'"
    assert "default-src 'none'" in page
    assert "unsafe" not in page
    assert not re.search(r"innerHTML|(src|href)=\"(?!data:)", page)


def test_shortages_and_reclaims_are_marked(engine, batch, control):
    capacity = [{"match": {"market": "spot"}, "until": "1h"}, {"available": 3, "from": "5h"}]
    rule = {"attempts": [{"duration": "2h", "preempt_after": "40m"}]}
    load(engine, QUICKSTART, start_time=START, capacity=capacity, jobs=[rule])
    submit(batch)
    control("settle")

    view = control("timeline")

    [attempt] = view["jobs"][0]["attempts"]
    assert [(each["from"], each["until"]) for each in view["shortages"]] == [
        (START, "2030-01-01T01:00:00Z"),
        ("2030-01-01T05:00:00Z", None),
    ]
    assert [(each["id"], each["ended"]) for each in view["losses"]] == [(attempt["instance"], attempt["ended"])]


def test_the_timeline_follows_the_newest_jobs_and_counts_them_all(engine, control):
    load(engine, QUICKSTART)
    submit_many(engine, (f"job-{number}" for number in range(60)))

    view = control("timeline")

    assert (view["offset"], view["jobs"][-1]["name"], view["counts"]) == (35, "job-59", {"waiting": 60})


def test_a_large_array_is_one_row_with_a_few_lanes(engine, batch, control):
    load(engine, QUICKSTART)
    submit(batch, arrayProperties={"size": 1000})
    control("advance", by="3m")

    [row] = control("timeline")["jobs"]

    assert (row["children"], [lane["index"] for lane in row["lanes"]]) == (1000, [0, 1, 2, 3, 4, 5])
    assert row["more_parts"]


def test_users_text_stays_inside_the_reports_data(engine, batch, control):
    text = "</script><script>alert(1)</script><!-- $saved ${script}"
    load(engine, QUICKSTART, jobs=[{"attempts": [{"log": [text]}]}])
    job_id = submit(batch)
    control("settle")

    assert saved(engine)["details"][job_id]["log"]["lines"][0]["text"] == text
    assert "<script>alert" not in report_html(engine)


def test_a_jobs_variables_stay_out_of_the_report(engine, batch, control):
    load(engine, QUICKSTART)
    job_id = submit(batch, containerOverrides={"environment": [{"name": "PASSWORD", "value": "hunter2"}]})
    control("settle")

    assert "hunter2" in json.dumps(control("events", job_id=job_id))
    assert saved(engine)["details"][job_id]["history"][-1]["events"]
    assert "hunter2" not in report_html(engine)


def test_a_report_of_many_jobs_keeps_the_failures_and_the_newest(engine, control):
    load(engine, QUICKSTART, jobs=[{"match": {"name": "job-3"}, "attempts": [{"exit_code": 1}]}])
    submit_many(engine, (f"job-{number}" for number in range(1000)))
    control("settle")

    data = saved(engine)

    assert [job["name"] for job in data["jobs"]] == [f"job-{number}" for number in (3, *range(801, 1000))]
    assert data["overview"]["counts"] == {"failed": 1, "succeeded": 999}

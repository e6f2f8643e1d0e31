// Submits a job, waits for it and reads its log, with clients that are given no settings.
const aws = require("@aws-sdk/client-batch");
const { CloudWatchLogsClient, GetLogEventsCommand } = require("@aws-sdk/client-cloudwatch-logs");

async function main() {
  const batch = new aws.BatchClient();
  const request = { jobName: "train", jobQueue: "default", jobDefinition: "hello", retryStrategy: { attempts: 2 } };
  const { jobId } = await batch.send(new aws.SubmitJobCommand(request));
  let job;
  do {
    [job] = (await batch.send(new aws.DescribeJobsCommand({ jobs: [jobId] }))).jobs;
  } while (!["SUCCEEDED", "FAILED"].includes(job.status));

  const stream = { logGroupName: "/aws/batch/job", logStreamName: job.container.logStreamName };
  const { events } = await new CloudWatchLogsClient().send(new GetLogEventsCommand(stream));
  const refusal = await batch.send(new aws.SubmitJobCommand({ ...request, jobQueue: "absent" })).catch((error) => error);
  console.log(JSON.stringify({ job, log: events.map((event) => event.message), refusal: refusal.name }));
}

main();

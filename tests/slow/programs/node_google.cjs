// Creates a job, waits for it and deletes it, with a client that is given no endpoint and no credentials.
const { BatchServiceClient } = require("@google-cloud/batch");

async function main(transport) {
  const client = new BatchServiceClient({ fallback: transport === "rest" });
  const parent = `projects/${await client.getProjectId()}/locations/us-central1`;
  let [job] = await client.createJob({
    parent,
    jobId: "train",
    job: {
      taskGroups: [{ taskSpec: { runnables: [{ script: { text: "true" } }], maxRetryCount: 1 } }],
      allocationPolicy: { instances: [{ policy: { provisioningModel: "SPOT" } }] },
    },
  });
  while (!["SUCCEEDED", "FAILED"].includes(job.status.state)) {
    [job] = await client.getJob({ name: job.name });
  }
  const [[task]] = await client.listTasks({ parent: `${job.name}/taskGroups/group0` });
  const exitCodes = task.status.statusEvents.map((event) => event.taskExecution?.exitCode).filter(Boolean);

  const [deletion] = await client.deleteJob({ name: job.name });
  await deletion.promise();
  const refusal = await client.getJob({ name: job.name }).catch((error) => error);
  console.log(JSON.stringify({ state: job.status.state, exitCodes, refusal: refusal.code }));
  await client.close();
}

main(process.argv[2]);

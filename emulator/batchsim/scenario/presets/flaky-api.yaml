# About one call in five goes wrong.
faults:
  - {match: {operation: [SubmitJob, CreateJob, CreateScheduledJob]}, error: lost_answer, probability: 0.15}
  - {match: {operation: [SubmitJob, CreateJob]}, visible_after: 10s, probability: 0.1}
  - {error: throttle, probability: 0.1}
  - {error: unavailable, probability: 0.03}
  - {error: server_error, probability: 0.02}
  - {error: drop, probability: 0.02}
  - {latency: 2s, probability: 0.03}

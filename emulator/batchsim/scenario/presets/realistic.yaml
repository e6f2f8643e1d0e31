# An ordinary day: uneven start-up times, resources that take a moment, real rate limits, rare reclaims.
timing: {scheduling: 10s, container_start: 20s, resource_change: 5s, jitter: 0.5}
rate_limits: true
interruptions:
  - {match: {market: spot}, per_hour: 0.02}

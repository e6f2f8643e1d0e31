# Anything can happen, and each seed is a different day.
extends: [flaky-api, realistic]
capacity:
  - {available: 0, until: [10m, 2d], probability: 0.25}
interruptions:
  - {match: {market: spot}, per_hour: 0.3}
  - {match: {market: on_demand}, per_hour: 0.01}

# A spot host lasts an hour on average, and half the time none can be had at first.
capacity:
  - {match: {market: spot}, available: 0, until: [5m, 1h], probability: 0.5}
interruptions:
  - {match: {market: spot}, per_hour: 1}

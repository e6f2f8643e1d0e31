# Nothing can launch at first, and then only four instances at a time, for up to two days.
capacity:
  - {available: 0, until: [10m, 12h]}
  - {available: 4, until: [12h, 2d]}

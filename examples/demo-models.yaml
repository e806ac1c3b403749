# Simulated weather: a small GraphCast and a small SFNO learn the sandbox, and meet its physics ensemble.
name: demo-models
trainings:
  graphcast: &lesson
    model: graphcast
    data: sandbox.truth
    variables: [z250, z500, z850, u250, u500, u850, v250, v500, v850, t2m]
    period: [2022-01-01, 2023-12-31]
    batch_size: 2
    learning_rate: 0.004
    schedule: [{iterations: 1200}, {iterations: 100, steps: 3}]
  sfno: {<<: *lesson, model: sfno}
truth: sandbox.truth
forecasts:
  physics: {source: sandbox.ensemble, members: 8}
  # From the physics ensemble's own initial states, as MLGEFS starts from those of GEFS.
  SFNO: {model: sfno, training: sfno, initial: sandbox.ensemble, members: 8}
  # It needs two times, which only the truth has, so it has a head start.
  GraphCast: {model: graphcast, training: graphcast, perturbation: {noise: {amplitude: 0.04, length_km: 1000}}, members: 8}
  persistence: {model: persistence}
baseline: physics
inits: {every: 4d}
leads: {start: 1d, to: 10d, every: 1d}
variables: [z500, t2m]
metrics:
  - rmse
  - crps
  - bias
  - spread_skill
  - rank_histogram
  - spherical_spectrum: {variables: [z500]}
  - maps: {variables: [z500], leads: [3d], start: 2024-01-01T00}

# Simulated climate: the sandbox warms by 3 K in 46 years, and models fitted to the first 20 forecast the last five.
name: climate
truth: sandbox.decades
forecasts:
  persistence: {model: persistence}
  # Each point alone cannot tell warming from weather, so it returns to the climate that it learned.
  local: &local {model: damped_persistence, period: [1980-01-01, 1999-12-31], members: 1, control: false}
  # The check: fitted to the years that it forecasts, the same model must not lag.
  local-refitted: {<<: *local, period: [2020-10-01, 2025-09-30]}
  # A model that sees the whole globe recognises most of the warming in its start, until it has run for long.
  lim: &lim {model: lim, period: [1980-01-01, 1999-12-31], members: 1, control: false}
  lim-free-run: {<<: *lim, members: 5, free_run: [2000-10-01, 2025-09-30]}
inits: {start: 2020-11-01}
leads: [0d, 1d, 2d, 4d, 6d, 9d]
season: DJF
variables: [t2m]
regions: [land-without-ice-sheets, eastern-us, southeastern-us]
metrics:
  - climate_bias: {period: &late [2020-12-01, 2025-09-30], map_leads: [2d, 9d]}
  - climate_lag: {period: *late, span: 5, map_leads: [2d, 9d]}
  - tail_bias: {period: *late, map_leads: [9d]}
  - training_exposure: {period: *late}
  - warming: {period: *late, seasons: [JJA]}
  - climate_bias: {label: summer_bias, season: JJA, period: *late, map_leads: [9d]}
  - bias_correction: {period: *late, map_leads: [9d]}

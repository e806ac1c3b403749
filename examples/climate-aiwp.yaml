# FourCastNet and Pangu against ERA5 in the winters of 2020 to 2025, as in the cold-bias study: see docs/climate-study.md.
# It fetches 2 m temperature at 0.25° for every winter from 1979, which is tens of gigabytes.
name: climate-aiwp
truth: arco.era5
forecasts:
  FourCastNet: aiwp.fourcastnet
  Pangu: aiwp.pangu
  persistence: {model: persistence}
inits: {start: 2020-11-22, end: 2025-02-28, every: 1d}
leads: [2d, 9d]
season: DJF
grid: 1
variables: [t2m]
regions: [land-without-ice-sheets, eastern-us, southeastern-us]
metrics:
  - climate_bias                                        # figure 1; more `leads` give S1
  - climate_lag: {span: 5}                              # 2
  - tail_bias: {per_season: true, map_leads: [9d]}      # 3a-e
  - training_exposure                                   # 3f and S2
  - warming: {early: [1980, 1998], late: [1999, 2015]}  # S5
  - bias_correction: {map_leads: [9d]}

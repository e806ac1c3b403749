# Five free runs of ACE2 from 1940 against ERA5 in 1996 to 2010, as in the cold-bias study: see docs/climate-study.md.
# It needs the extra `ace`. It fetches ACE2's weights, its forcing for 1940 to 2010, and ERA5's skin temperature at
# 0.25° from 1940, which is hundreds of gigabytes. If it is stopped, the same command goes on from where the model was.
name: climate-ace2
truth: arco.era5
forecasts:
  ACE2:
    model: ace
    checkpoint: era5
    initial: {source: ace2.initial, parameters: {year: 1940}}
    members: 5
    free_run: [1940-01-01, 2010-12-31]
season: DJF
grid: ACE2
variables: [skt]
regions: [land-without-ice-sheets, eastern-us]
metrics:
  - climate_bias: {period: &evaluated [1996-01-01, 2010-12-31]}                                 # figure 4a
  - climate_lag: {period: *evaluated, span: 15}                                                 # 4b
  - tail_bias: {period: *evaluated}                                                             # 4c, d
  - warming: {period: *evaluated, early: [1940, 1979], late: [1980, 2022], seasons: [JJA]}      # 5a, b, d
  - climate_bias: {period: *evaluated, label: summer_bias, season: JJA}                         # 5c
  - training_exposure: {period: *evaluated}
  - bias_correction: {period: *evaluated}

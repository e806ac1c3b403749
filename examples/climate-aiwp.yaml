# FourCastNet and Pangu against ERA5 in the winters of 2020 to 2025, as in the cold-bias study: see docs/climate-study.md.
#
# It reads files that you have downloaded into `data/` beside this file:
#   s3://noaa-oar-mlwp-data/{FOUR_v200_GFS,PANG_v100_GFS}/YYYY/MMDD/*00_f000_f240_06.nc, laid out as in the bucket, for
#     the starts from 22 November to the end of February. Only `t2` is used, so the files may be cut down to it.
#   era5/*.nc: ERA5's 2 m temperature at 00, 06, 12 and 18 UTC from the Climate Data Store, for November to February
#     of 1979 to 2025.
name: climate-aiwp
truth: data/era5/*.nc
forecasts:
  FourCastNet:
    source: data/noaa-oar-mlwp-data/FOUR_v200_GFS/*/*/FOUR_v200_GFS_*00_f000_f240_06.nc
    init_time: first
    training_years: [[1979, 2015]]
  Pangu:
    source: data/noaa-oar-mlwp-data/PANG_v100_GFS/*/*/PANG_v100_GFS_*00_f000_f240_06.nc
    init_time: first
    training_years: [[1979, 2017]]
  persistence: {model: persistence}
inits: {start: 2020-11-22, end: 2025-02-28}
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

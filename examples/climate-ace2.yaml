# Five free runs of ACE2 from 1940 against ERA5 in 1996 to 2010, as in the cold-bias study: see docs/climate-study.md.
#
# It reads files that you have downloaded into `data/` beside this file:
#   ACE2-ERA5/: the Hugging Face repository allenai/ACE2-ERA5, with the forcing for 1940 to 2010.
#   era5/*.nc: ERA5's skin temperature at 00, 06, 12 and 18 UTC from the Climate Data Store, for 1940 to 2022.
# If it is stopped, the same command goes on from where the model was.
name: climate-ace2
truth: data/era5/*.nc
forecasts:
  ACE2:
    model: ace
    checkpoint: data/ACE2-ERA5/ace2_era5_ckpt.tar
    forcing: data/ACE2-ERA5/forcing_data
    initial: data/ACE2-ERA5/initial_conditions/ic_1940.nc
    members: 5
    free_run: [1940-01-01, 2010-12-31]
    training_years: [[1940, 1995], [2011, 2019], [2021, 2022]]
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

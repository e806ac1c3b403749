# NCEP's machine-learned ensemble against its physics ensemble, as in the MLGEFS study: see docs/ensemble-study.md.
# The public MLGEFS archive runs from 2025-04-29 to 2025-12-17, so these starts stand in for the study's two of 2024.
# GEFS has pressure levels at 0.5° only, so all is compared on that grid.
# It fetches single fields, tens of gigabytes in all. If it is stopped, the same command goes on from there.
name: mlgefs-gefs
truth: noaa.gdas
forecasts:
  MLGEFS: noaa.mlgefs
  GEFS: noaa.gefs
baseline: GEFS
inits: [2025-07-01T00, 2025-12-01T00]
leads: {start: 6h, to: 16d, every: 6h}
group_by: start
regions: [conus]
variables: [t2m, gh500]
metrics:
  - rmse                                                                    # figure 1
  - bias                                                                    # 2
  - maps:                                                                   # 3a, b
      {label: winter_baroclinicity, variables: [baroclinicity850], start: 2025-12-01T00, leads: [7d], show: [mean], members: []}
  - maps:                                                                   # 3c, d
      {label: summer_convection, variables: [convective_instability], start: 2025-07-01T00, leads: [7d], show: [mean], members: []}
  - spread: {average: deviation}                                            # 4
  - maps:                                                                   # 5 and 17
      {label: winter_maps, variables: [t850, t2m], start: 2025-12-01T00, leads: [7d]}
  - maps:
      {label: summer_maps, variables: [t850, t2m], start: 2025-07-01T00, leads: [7d]}
  - field_correlation: {label: spread_with_spread, variables: [t850], field: spread}        # 6
  - field_correlation:                                                      # 7
      label: spread_with_instability
      field: spread
      other_field: mean
      other_variables: [baroclinicity850, convective_instability]
  - consistency: {average: deviation}                                       # 8
  - spread_error_correlation                                                # 9
  - field_correlation: {label: t2m_with_msl, variables: [t2m], other_variables: [msl]}      # 10
  - field_correlation: {label: gh500_with_t850, variables: [gh500], other_variables: [t850]}
  - performance_rank: {variables: [t2m, gh500, msl]}                        # 11
  - performance_rank_correlation: {variables: [gh500], other_variables: [t2m, msl]}         # 12
  - mean_gain                                                               # 13
  - nonlinearity                                                            # 15, which 14 sketches
  - prvs                                                                    # 16
  - spatial_std                                                             # 18
  - best_member                                                             # 19
  - worst_member                                                            # 20

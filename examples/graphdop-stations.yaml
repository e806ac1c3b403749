# Scores the weights from graphdop-stations-training.yaml on the eight months after their training.
# docs/graphdop.md shows how to make data/isd_complete.parquet: the well-covered stations' reports with all five
# variables. Persistence starts from it, so both forecasts are scored where a report is complete at both times.
name: graphdop-stations
truth: data/isd_complete.parquet
forecasts:
  graphdop: {model: graphdop, checkpoint: graphdop-weights/model.safetensors, initial: data/isd_us_3h.parquet}
  persistence: {model: persistence}
baseline: persistence
inits: {start: 2019-10-11T21}
leads: [12h]
variables: [msl, t2m, d2m, u10, v10]
metrics: [rmse, bias]

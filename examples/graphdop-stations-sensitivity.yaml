# Where Cheyenne's pressure forecast comes from, with the weights from graphdop-stations-training.yaml.
name: graphdop-stations-sensitivity
forecasts:
  graphdop: {model: graphdop, checkpoint: graphdop-weights/model.safetensors, initial: data/isd_us_3h.parquet}
inits: {start: 2019-10-12, end: 2020-06-01, every: 60h}
metrics:
  - sensitivity: {variable: msl, point: 725640-24018, lead: [12h, 24h], show: msl}

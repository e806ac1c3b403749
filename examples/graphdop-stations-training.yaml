# GraphDOP on 64 US stations of NOAA's ISD-Lite, 3-hourly from January 2017: see docs/graphdop.md.
# Put the table, with msl, t2m, d2m, u10 and v10, into `data/` beside this file, and run
#   wxlens train graphdop-stations-training.yaml -o graphdop-weights
model: graphdop
preset: stations
data: data/isd_us_3h.parquet
period: [2017-01-01, 2019-10-11T18]
# These settings were chosen with February to October 2019 held out. The final training uses those months too.
validation: false
schedule:
  - {iterations: 10000}
  - {iterations: 1000, steps: 2}
batch_size: 8
learning_rate: 0.006
weight_decay: 0.1
# In z-scores the wind's errors are the largest by far, and would drown the others'.
weights: {msl: 4, t2m: 6, d2m: 5}
snapshots: [100, 1000, 10000]

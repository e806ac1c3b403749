# GraphCast, Pangu-Weather and ECMWF's HRES in WeatherBench 2's test year, on its 64x32 grid: see docs/archives.md.
# The AI models start from ERA5 and are scored against it. HRES is scored against its own analysis, as ERA5 would count
# the difference between the two analyses as its error. Add `-240x121` to every entry for the 1.5° grid.
name: weatherbench
truth: wb2.era5
climatology: wb2.climatology
forecasts:
  GraphCast: wb2.graphcast
  Pangu: wb2.pangu
  HRES: {source: wb2.hres, truth: wb2.hres-t0}
baseline: HRES
inits: {start: 2020-01-01, end: 2020-12-31}
leads: {start: 12h, to: 10d, every: 12h}
variables: [z500, t850, t2m]
metrics: [rmse, bias, acc]

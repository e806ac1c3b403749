# A small network for sea-level pressure: wxlens train train-graphcast.yaml -o graphcast
model: graphcast
data: era5-winter                    # 6-hourly ERA5 at 2.5°, December 2025 to February 2026
variables: [msl]
period: [2025-12-01, 2026-02-06T06]  # its first 270 times, of which the last tenth is held out
iterations: 600
batch_size: 2
learning_rate: 0.003

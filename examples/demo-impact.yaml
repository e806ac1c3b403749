# Simulated observations: trains a small GraphDOP, then gives the counterpart of each figure of the impact study.
name: impact
trainings:
  graphdop:
    model: graphdop
    data: {source: sandbox.observations, parameters: {start: 2022-07-01, end: 2023-12-31}}
    validation: [2023-12-17, 2023-12-31]
    schedule: [{iterations: 1000}, {iterations: 100, steps: 3}]
    batch_size: 2
    learning_rate: 0.004
    snapshots: [30, 200, 1100]
truth: {source: sandbox.observations, parameters: {start: 2023-12-30}}
forecasts:
  graphdop: {model: graphdop, training: graphdop}
  snapshots: {model: graphdop, training: graphdop, snapshots: true}
  faulty:
    model: graphdop
    training: graphdop
    initial: {source: sandbox.observations, parameters: {start: 2023-12-30, biased: tsounder 2, bias: 8}}
inits: {start: 2024-01-02, end: 2024-02-24, every: 36h}
metrics:
  # Figures 3 and 4
  - fsoi: {forecasts: [graphdop], show: [qsounder 2, msl], cell: 10, min_count: 10}
  # Figure 5
  - fsoi: {label: sondes, forecasts: [graphdop], instrument: sonde, split: true, lead: [12h, 36h], cell: 10}
  # Figure 6
  - fsoi:
      label: antarctic
      forecasts: [graphdop]
      variable: t850
      stations: antarctica-*
      lead: [1d, 4d]
      nodes: 3  # two do not close at four days
      show: tsounder 2
      cell: 10
  # Figure 7
  - fsoi: {label: wind, forecasts: [graphdop], variable: u10, show: u10, cell: 10}
  - fsoi: {label: america, forecasts: [graphdop], variable: t2m, region: north-america, show: t2m, cell: 10}
  # Figure 1
  - sensitivity: {forecasts: [snapshots], variable: t2m, point: kerguelen-01, start: 2024-01-02, show: tsounder 2}
  # Figure 2
  - sensitivity:
      label: storm
      forecasts: [graphdop]
      variable: msl
      region: {name: ireland, lat: [51, 56], lon: [-11, -5]}
      lead: [24h, 48h, 72h]
      valid: 2024-01-08
      show: qsounder 2
  # Beyond the study: one channel of `faulty` reads 8 K too warm.
  - fsoi: {label: fault, forecasts: [faulty], show: tsounder 2, cell: 10}
  - denial: {forecasts: [graphdop, faulty], withhold: [tsounder 2, qsounder, sonde, surface]}
  - adjoint_test: {forecasts: [graphdop]}

version: 2
metadata:
  description: ECMWF's open data, as GRIB 2 files with indexes.
aliases: {ifs: ifs, ifs-ens: ifs-ens, aifs: aifs, aifs-ens: aifs-ens}
user_parameters: {}

data:
  # The same files as s3://ecmwf-forecasts, which is reported to turn away many requests.
  bucket:
    datatype: intake.readers.datatypes:GRIB2
    kwargs: {url: "gs://ecmwf-open-data", storage_options: {token: anon}}
    metadata: {licence: CC BY 4.0, grid: 0.25°}
    user_parameters: {}

entries:
  ifs: &entry
    reader: intake.readers.readers:XArrayDatasetReader
    output_instance: xarray:Dataset
    user_parameters: {}
    kwargs: {data: "{data(bucket)}"}
    metadata:
      description: The IFS to 10 days (06 and 18 UTC, 90 hours), and since 2026-05-12 as far as its ensemble
      wxlens:
        accumulation: since_start
        archive:
          <<: &indexed {public: true, format: grib, index: .index, usual: [2025-07-07, 2025-07-07]}
          first: 2024-02-29
          files:
            - path: &oper "{init:%Y%m%d/%H}z/ifs/0p25/oper/{init:%Y%m%d%H}0000-{lead}h-oper-fc.grib2"
              hours: [0, 12]
              leads: [{to: 144h, every: 3h}, {start: 150h, to: 240h}]
            - path: "{init:%Y%m%d/%H}z/ifs/0p25/scda/{init:%Y%m%d%H}0000-{lead}h-scda-fc.grib2"
              last: &before_50r1 2026-05-12T00
              hours: [6, 18]
              leads: [{to: 90h, every: 3h}]
            - {path: *oper, first: &since_50r1 2026-05-12T06, hours: [6, 18], leads: &early [{to: 144h, every: 3h}]}
            - {path: *oper, first: *since_50r1, hours: [0, 12], leads: [{start: 246h, to: 360h}]}

  ifs-ens:
    <<: *entry
    metadata:
      description: The IFS ensemble, 51 members to 15 days, and from 06 and 18 UTC to 6
      wxlens:
        accumulation: since_start
        archive:
          <<: *indexed
          first: 2024-02-29
          files:
            - path: &enfo "{init:%Y%m%d/%H}z/ifs/0p25/enfo/{init:%Y%m%d%H}0000-{lead}h-enfo-ef.grib2"
              last: *before_50r1
              leads: *early
              members: [0..50]
            - {path: *enfo, last: *before_50r1, hours: [0, 12], leads: &late [{start: 150h, to: 360h}], members: [0..50]}
            # Since then the control is the single forecast.
            - {path: *oper, first: *since_50r1, leads: *early, members: ["0"]}
            - {path: *oper, first: *since_50r1, hours: [0, 12], leads: *late, members: ["0"]}
            - {path: *enfo, first: *since_50r1, leads: *early, members: [1..50]}
            - {path: *enfo, first: *since_50r1, hours: [0, 12], leads: *late, members: [1..50]}

  aifs:
    <<: *entry
    metadata:
      description: AIFS Single to 15 days. The training years are those of version 1
      wxlens:
        accumulation: since_start
        training_years: 1979-2022
        archive:
          <<: *indexed
          first: 2025-02-25T06
          files:
            - path: "{init:%Y%m%d/%H}z/aifs-single/0p25/oper/{init:%Y%m%d%H}0000-{lead}h-oper-fc.grib2"
              leads: &learned [{to: 360h}]

  aifs-ens:
    <<: *entry
    metadata:
      description: AIFS ENS, 51 members to 15 days. The training years are those of version 1
      wxlens:
        accumulation: since_start
        training_years: 1979-2023
        archive:
          <<: *indexed
          first: 2025-07-02
          files:
            - path: "{init:%Y%m%d/%H}z/aifs-ens/0p25/enfo/{init:%Y%m%d%H}0000-{lead}h-enfo-cf.grib2"
              leads: *learned
              members: ["0"]
            - path: "{init:%Y%m%d/%H}z/aifs-ens/0p25/enfo/{init:%Y%m%d%H}0000-{lead}h-enfo-pf.grib2"
              leads: *learned
              members: [1..50]

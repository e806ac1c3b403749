version: 2
metadata:
  description: NOAA's global models, as GRIB 2 files with indexes.
aliases: {gefs: gefs, gefs-0p25: gefs-0p25, gfs: gfs, gdas: gdas, mlgefs: mlgefs, graphcastgfs: graphcastgfs}
user_parameters: {}

data:
  gefs-bucket: &bucket
    datatype: intake.readers.datatypes:GRIB2
    kwargs: {url: "s3://noaa-gefs-pds", storage_options: &anon {anon: true}}
    metadata: {licence: NOAA open data}
    user_parameters: {}
  gfs-bucket:
    <<: *bucket
    kwargs: {url: "s3://noaa-gfs-bdp-pds", storage_options: *anon}
  learned-bucket:
    <<: *bucket
    kwargs: {url: "s3://noaa-nws-graphcastgfs-pds", storage_options: *anon}
    metadata: {licence: CC0}

entries:
  gefs: &entry
    reader: intake.readers.readers:XArrayDatasetReader
    output_instance: xarray:Dataset
    user_parameters: {}
    kwargs: {data: "{data(gefs-bucket)}"}
    metadata:
      description: GEFS, 31 members to 16 days, and from 00 UTC to 35
      grid: 0.5°
      wxlens:
        bucket: 6h
        archive:
          <<: &indexed {public: true, format: grib, usual: [2025-07-07, 2025-07-07]}
          first: 2020-09-23T12
          files:
            - path: &main "gefs.{init:%Y%m%d/%H}/atmos/pgrb2ap5/ge{member}.t{init:%H}z.pgrb2a.0p50.f{lead:03}"
              leads: &medium [{to: 240h, every: 3h}, {start: 246h, to: 384h}]
              members: &members [c00, p01..p30]
            - path: &further "gefs.{init:%Y%m%d/%H}/atmos/pgrb2bp5/ge{member}.t{init:%H}z.pgrb2b.0p50.f{lead:03}"
              leads: *medium
              members: *members
            - {path: *main, hours: [0], leads: &extended [{start: 390h, to: 840h}], members: *members}
            - {path: *further, hours: [0], leads: *extended, members: *members}

  gefs-0p25:
    <<: *entry
    metadata:
      description: GEFS near the surface, 31 members to 10 days
      grid: 0.25°
      wxlens:
        bucket: 6h
        archive:
          <<: *indexed
          first: 2020-09-23T12
          files:
            - path: "gefs.{init:%Y%m%d/%H}/atmos/pgrb2sp25/ge{member}.t{init:%H}z.pgrb2s.0p25.f{lead:03}"
              leads: [{to: 240h, every: 3h}]
              members: *members

  gfs:
    <<: *entry
    kwargs: {data: "{data(gfs-bucket)}"}
    metadata:
      description: GFS to 16 days
      grid: 0.25°
      wxlens:
        bucket: 6h
        archive:
          <<: *indexed
          first: 2021-01-01
          files:
            - path: "gfs.{init:%Y%m%d/%H}/atmos/gfs.t{init:%H}z.pgrb2.0p25.f{lead:03}"
              first: &moved 2021-03-22T12
              leads: &gfs_leads [{to: 120h, every: 1h}, {start: 123h, to: 384h, every: 3h}]
            # On the day of the move, both places are looked at.
            - {path: "gfs.{init:%Y%m%d/%H}/gfs.t{init:%H}z.pgrb2.0p25.f{lead:03}", last: 2021-03-22, leads: *gfs_leads}

  gdas:
    <<: *entry
    kwargs: {data: "{data(gfs-bucket)}"}
    metadata:
      description: GDAS analyses, 6-hourly, with the rain of each one's first 6 hours
      grid: 0.25°
      wxlens:
        bucket: 6h
        archive:
          <<: *indexed
          first: 2021-01-01
          files:
            - {path: "gdas.{init:%Y%m%d/%H}/atmos/gdas.t{init:%H}z.pgrb2.0p25.f{lead:03}", first: *moved, leads: [{to: 6h}]}
            - {path: "gdas.{init:%Y%m%d/%H}/gdas.t{init:%H}z.pgrb2.0p25.f{lead:03}", last: 2021-03-22, leads: [{to: 6h}]}

  mlgefs:
    <<: *entry
    kwargs: {data: "{data(learned-bucket)}"}
    metadata:
      description: MLGEFS, 31 fine-tuned GraphCasts from GEFS's members, to 16 days
      grid: 0.25°
      wxlens:
        bucket: 6h
        training_years: 1979-2022
        archive:
          <<: *indexed
          first: 2025-04-29
          last: 2025-12-17
          files:
            - path: "EAGLE_ensemble/pmlgefs.{init:%Y%m%d/%H}/forecasts_13_levels_{member}_model_{number}/pmlgefs{member}.t{init:%H}z.pgrb2.0p25.f{lead:03}"
              leads: [{start: 6h, to: 384h}]
              members: *members

  graphcastgfs:
    <<: *entry
    kwargs: {data: "{data(learned-bucket)}"}
    metadata:
      description: GraphCast from GDAS, to 16 days. The model changed on 2024-04-24 and 2025-12-19
      grid: 0.25°
      wxlens:
        bucket: 6h
        training_years: 1979-2022
        archive:
          <<: *indexed
          first: 2024-02-05
          last: 2026-05-31
          files:
            - path: "graphcastgfs.{init:%Y%m%d/%H}/forecasts_13_levels/graphcastgfs.t{init:%H}z.pgrb2.0p25.f{lead:03}"
              leads: [{start: 6h, to: 384h}]

version: 2
metadata:
  description: Reforecasts by CIRA and NOAA, one netCDF file for each start.
aliases:
  {fourcastnet: fourcastnet, pangu: pangu, graphcast: graphcast,
   fourcastnet-ifs: fourcastnet-ifs, pangu-ifs: pangu-ifs, graphcast-ifs: graphcast-ifs}
user_parameters: {}

data:
  bucket:
    datatype: intake.readers.datatypes:HDF5
    kwargs: {url: "s3://noaa-oar-mlwp-data", storage_options: {anon: true}}
    metadata: {licence: "Open, without restrictions", grid: 0.25°}
    user_parameters: {}

entries:
  fourcastnet: &entry
    reader: intake.readers.readers:XArrayDatasetReader
    output_instance: xarray:Dataset
    user_parameters: {}
    kwargs: {data: "{data(bucket)}"}
    metadata:
      description: FourCastNet v2 small from GFS, to 10 days
      wxlens:
        training_years: 1979-2015
        init_time: first
        archive:
          <<: &by_start {public: true, format: netcdf, usual: [2025-07-07, 2025-07-07]}
          first: 2020-10-01
          files:
            - <<: &twice_daily {hours: [0, 12], leads: [{to: 240h}]}
              path: "FOUR_v200_GFS/{init:%Y/%m%d}/FOUR_v200_GFS_{init:%Y%m%d%H}_f000_f240_06.nc"

  pangu:
    <<: *entry
    metadata:
      description: Pangu-Weather from GFS, to 10 days
      wxlens:
        training_years: 1979-2017
        init_time: first
        archive:
          <<: *by_start
          first: 2020-10-01
          files:
            - <<: *twice_daily
              path: "PANG_v100_GFS/{init:%Y/%m%d}/PANG_v100_GFS_{init:%Y%m%d%H}_f000_f240_06.nc"

  graphcast:
    <<: *entry
    metadata:
      description: GraphCast operational from GFS, to 10 days
      wxlens:
        training_years: 1979-2021
        init_time: first
        accumulation: 6h
        units: {apcp: m}
        archive:
          <<: *by_start
          first: 2022-01-01
          files:
            - <<: *twice_daily
              path: "GRAP_v100_GFS/{init:%Y/%m%d}/GRAP_v100_GFS_{init:%Y%m%d%H}_f000_f240_06.nc"

  fourcastnet-ifs:
    <<: *entry
    metadata:
      description: FourCastNet v2 small from IFS, to 10 days
      wxlens:
        training_years: 1979-2015
        init_time: first
        archive:
          <<: *by_start
          first: 2022-01-01
          files:
            - <<: *twice_daily
              path: "FOUR_v200_IFS/{init:%Y/%m%d}/FOUR_v200_IFS_{init:%Y%m%d%H}_f000_f240_06.nc"

  pangu-ifs:
    <<: *entry
    metadata:
      description: Pangu-Weather from IFS, to 10 days
      wxlens:
        training_years: 1979-2017
        init_time: first
        archive:
          <<: *by_start
          first: 2022-01-01
          files:
            - <<: *twice_daily
              path: "PANG_v100_IFS/{init:%Y/%m%d}/PANG_v100_IFS_{init:%Y%m%d%H}_f000_f240_06.nc"

  graphcast-ifs:
    <<: *entry
    metadata:
      description: GraphCast operational from IFS, to 10 days
      wxlens:
        training_years: 1979-2021
        init_time: first
        accumulation: 6h
        units: {apcp: m}
        archive:
          <<: *by_start
          first: 2022-01-01
          files:
            - <<: *twice_daily
              path: "GRAP_v100_IFS/{init:%Y/%m%d}/GRAP_v100_IFS_{init:%Y%m%d%H}_f000_f240_06.nc"

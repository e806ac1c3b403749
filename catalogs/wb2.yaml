version: 2
metadata:
  description: WeatherBench 2. A plain name is the 64x32 grid, since a chunk holds all levels of the whole globe.
aliases:
  {era5: era5, era5-240x121: era5-240x121, era5-1440x721: era5-1440x721, climatology: climatology,
   climatology-240x121: climatology-240x121, climatology-1440x721: climatology-1440x721, hres: hres,
   hres-240x121: hres-240x121, hres-1440x721: hres-1440x721, hres-t0: hres-t0, hres-t0-240x121: hres-t0-240x121,
   hres-t0-1440x721: hres-t0-1440x721, ens: ens, ens-240x121: ens-240x121, ens-1440x721: ens-1440x721,
   ens-mean: ens-mean, ens-mean-240x121: ens-mean-240x121, ens-mean-1440x721: ens-mean-1440x721,
   graphcast: graphcast, graphcast-240x121: graphcast-240x121, graphcast-1440x721: graphcast-1440x721, pangu: pangu,
   pangu-240x121: pangu-240x121, pangu-1440x721: pangu-1440x721, gencast: gencast, gencast-240x121: gencast-240x121,
   gencast-1440x721: gencast-1440x721, neuralgcm: neuralgcm, neuralgcm-240x121: neuralgcm-240x121,
   neuralgcm-ens: neuralgcm-ens, neuralgcm-ens-240x121: neuralgcm-ens-240x121}
user_parameters: {}

data:
  era5-store: &coarse
    datatype: intake.readers.datatypes:Zarr
    kwargs: {storage_options: &anon {token: anon}, url: "gs://weatherbench2/datasets/era5/1959-2023_01_10-6h-64x32_equiangular_conservative.zarr"}
    metadata: {grid: 64x32 (5.625°)}
    user_parameters: {}
  era5-240x121-store: &medium
    datatype: intake.readers.datatypes:Zarr
    kwargs: {storage_options: *anon, url: "gs://weatherbench2/datasets/era5/1959-2023_01_10-6h-240x121_equiangular_with_poles_conservative.zarr"}
    metadata: {grid: 240x121 (1.5°)}
    user_parameters: {}
  era5-1440x721-store: &fine
    datatype: intake.readers.datatypes:Zarr
    kwargs: {storage_options: *anon, url: "gs://weatherbench2/datasets/era5/1959-2023_01_10-wb13-6h-1440x721_with_derived_variables.zarr"}
    metadata: {grid: 1440x721 (0.25°)}
    user_parameters: {}
  climatology-store:
    <<: *coarse
    kwargs: {storage_options: *anon, url: "gs://weatherbench2/datasets/era5-hourly-climatology/1990-2019_6h_64x32_equiangular_conservative.zarr"}
  climatology-240x121-store:
    <<: *medium
    kwargs: {storage_options: *anon, url: "gs://weatherbench2/datasets/era5-hourly-climatology/1990-2019_6h_240x121_equiangular_with_poles_conservative.zarr"}
  climatology-1440x721-store:
    <<: *fine
    kwargs: {storage_options: *anon, url: "gs://weatherbench2/datasets/era5-hourly-climatology/1990-2019_6h_1440x721.zarr"}
  hres-store:
    <<: *coarse
    kwargs: {storage_options: *anon, url: "gs://weatherbench2/datasets/hres/2016-2022-0012-64x32_equiangular_conservative.zarr"}
  hres-240x121-store:
    <<: *medium
    kwargs: {storage_options: *anon, url: "gs://weatherbench2/datasets/hres/2016-2022-0012-240x121_equiangular_with_poles_conservative.zarr"}
  hres-1440x721-store:
    <<: *fine
    kwargs: {storage_options: *anon, url: "gs://weatherbench2/datasets/hres/2016-2022-0012-1440x721.zarr"}
  hres-t0-store:
    <<: *coarse
    kwargs: {storage_options: *anon, url: "gs://weatherbench2/datasets/hres_t0/2016-2022-6h-64x32_equiangular_conservative.zarr"}
  hres-t0-240x121-store:
    <<: *medium
    kwargs: {storage_options: *anon, url: "gs://weatherbench2/datasets/hres_t0/2016-2022-6h-240x121_equiangular_with_poles_conservative.zarr"}
  hres-t0-1440x721-store:
    <<: *fine
    kwargs: {storage_options: *anon, url: "gs://weatherbench2/datasets/hres_t0/2016-2022-6h-1440x721.zarr"}
  ens-store:
    <<: *coarse
    kwargs: {storage_options: *anon, url: "gs://weatherbench2/datasets/ifs_ens/2018-2022-64x32_equiangular_conservative.zarr"}
  ens-240x121-store:
    <<: *medium
    kwargs: {storage_options: *anon, url: "gs://weatherbench2/datasets/ifs_ens/2018-2022-240x121_equiangular_with_poles_conservative.zarr"}
  ens-1440x721-store:
    <<: *fine
    kwargs: {storage_options: *anon, url: "gs://weatherbench2/datasets/ifs_ens/2018-2022-1440x721.zarr"}
  ens-mean-store:
    <<: *coarse
    kwargs: {storage_options: *anon, url: "gs://weatherbench2/datasets/ifs_ens/2018-2022-64x32_equiangular_conservative_mean.zarr"}
  ens-mean-240x121-store:
    <<: *medium
    kwargs: {storage_options: *anon, url: "gs://weatherbench2/datasets/ifs_ens/2018-2022-240x121_equiangular_with_poles_conservative_mean.zarr"}
  ens-mean-1440x721-store:
    <<: *fine
    kwargs: {storage_options: *anon, url: "gs://weatherbench2/datasets/ifs_ens/2018-2022-1440x721_mean.zarr"}
  graphcast-store:
    <<: *coarse
    kwargs: {storage_options: *anon, url: "gs://weatherbench2/datasets/graphcast/2020/date_range_2019-11-16_2021-02-01_12_hours-64x32_equiangular_conservative.zarr"}
  graphcast-240x121-store:
    <<: *medium
    kwargs: {storage_options: *anon, url: "gs://weatherbench2/datasets/graphcast/2020/date_range_2019-11-16_2021-02-01_12_hours-240x121_equiangular_with_poles_conservative.zarr"}
  graphcast-1440x721-store:
    <<: *fine
    kwargs: {storage_options: *anon, url: "gs://weatherbench2/datasets/graphcast/2020/date_range_2019-11-16_2021-02-01_12_hours_derived.zarr"}
  pangu-store:
    <<: *coarse
    kwargs: {storage_options: *anon, url: "gs://weatherbench2/datasets/pangu/2018-2022_0012_64x32_equiangular_conservative.zarr"}
  pangu-240x121-store:
    <<: *medium
    kwargs: {storage_options: *anon, url: "gs://weatherbench2/datasets/pangu/2018-2022_0012_240x121_equiangular_with_poles_conservative.zarr"}
  pangu-1440x721-store:
    <<: *fine
    kwargs: {storage_options: *anon, url: "gs://weatherbench2/datasets/pangu/2018-2022_0012_0p25.zarr"}
  gencast-store:
    <<: *coarse
    kwargs: {storage_options: *anon, url: "gs://weatherbench2/datasets/gencast/2020-64x32_equiangular_conservative.zarr"}
  gencast-240x121-store:
    <<: *medium
    kwargs: {storage_options: *anon, url: "gs://weatherbench2/datasets/gencast/2020-240x121_equiangular_with_poles_conservative.zarr"}
  gencast-1440x721-store:
    <<: *fine
    kwargs: {storage_options: *anon, url: "gs://weatherbench2/datasets/gencast/2020-1440x721.zarr"}
  neuralgcm-store:
    <<: *coarse
    kwargs: {storage_options: *anon, url: "gs://weatherbench2/datasets/neuralgcm_deterministic/2020-64x32_equiangular_conservative.zarr"}
  neuralgcm-240x121-store:
    <<: *medium
    kwargs: {storage_options: *anon, url: "gs://weatherbench2/datasets/neuralgcm_deterministic/2020-240x121_equiangular_with_poles_conservative.zarr"}
  neuralgcm-ens-store:
    <<: *coarse
    kwargs: {storage_options: *anon, url: "gs://weatherbench2/datasets/neuralgcm_ens/2020-64x32_equiangular_conservative.zarr"}
  neuralgcm-ens-240x121-store:
    <<: *medium
    kwargs: {storage_options: *anon, url: "gs://weatherbench2/datasets/neuralgcm_ens/2020-240x121_equiangular_with_poles_conservative.zarr"}

entries:
  era5: &era5
    reader: intake.readers.readers:XArrayDatasetReader
    output_instance: xarray:Dataset
    user_parameters: {}
    kwargs: {data: "{data(era5-store)}"}
    metadata:
      description: ERA5, 6-hourly on 13 levels
      licence: &copernicus Copernicus licence
      wxlens:
        archive: {public: true, first: 1959-01-01, last: 2023-01-10}
  era5-240x121: {<<: *era5, kwargs: {data: "{data(era5-240x121-store)}"}}
  era5-1440x721: {<<: *era5, kwargs: {data: "{data(era5-1440x721-store)}"}}

  climatology: &climatology
    <<: *era5
    kwargs: {data: "{data(climatology-store)}"}
    metadata:
      description: ERA5's climatology by day of the year and hour
      coverage: any time, from the years 1990 to 2019
      licence: *copernicus
      wxlens:
        archive: {public: true}
  climatology-240x121: {<<: *climatology, kwargs: {data: "{data(climatology-240x121-store)}"}}
  climatology-1440x721: {<<: *climatology, kwargs: {data: "{data(climatology-1440x721-store)}"}}

  hres: &hres
    <<: *era5
    kwargs: {data: "{data(hres-store)}"}
    metadata:
      description: ECMWF's HRES to 10 days, from 00 and 12 UTC
      licence: &by_folder See the LICENSE in its folder of the bucket
      wxlens:
        archive: {public: true, first: 2016-01-01, last: 2022-12-31, usual: &test_year [2020-01-01, 2020-12-31]}
  hres-240x121: {<<: *hres, kwargs: {data: "{data(hres-240x121-store)}"}}
  hres-1440x721: {<<: *hres, kwargs: {data: "{data(hres-1440x721-store)}"}}

  hres-t0: &hres_t0
    <<: *era5
    kwargs: {data: "{data(hres-t0-store)}"}
    metadata:
      description: HRES at lead 0, the truth for IFS forecasts
      licence: *by_folder
      wxlens:
        archive: {public: true, first: 2016-01-01, last: 2022-12-31}
  hres-t0-240x121: {<<: *hres_t0, kwargs: {data: "{data(hres-t0-240x121-store)}"}}
  hres-t0-1440x721: {<<: *hres_t0, kwargs: {data: "{data(hres-t0-1440x721-store)}"}}

  ens: &ens
    <<: *era5
    kwargs: {data: "{data(ens-store)}"}
    metadata:
      description: ECMWF's ensemble to 15 days, 50 members without the control
      licence: &research Research use only
      wxlens:
        archive: &ens_years {public: true, first: 2018-01-01, last: 2022-12-31, usual: *test_year}
  ens-240x121: {<<: *ens, kwargs: {data: "{data(ens-240x121-store)}"}}
  ens-1440x721: {<<: *ens, kwargs: {data: "{data(ens-1440x721-store)}"}}

  ens-mean: &ens_mean
    <<: *era5
    kwargs: {data: "{data(ens-mean-store)}"}
    metadata:
      description: The mean of ECMWF's ensemble
      licence: *research
      wxlens:
        archive: *ens_years
  ens-mean-240x121: {<<: *ens_mean, kwargs: {data: "{data(ens-mean-240x121-store)}"}}
  ens-mean-1440x721: {<<: *ens_mean, kwargs: {data: "{data(ens-mean-1440x721-store)}"}}

  graphcast: &graphcast
    <<: *era5
    kwargs: {data: "{data(graphcast-store)}"}
    metadata:
      description: GraphCast from ERA5, to 10 days
      licence: *by_folder
      wxlens:
        archive: {public: true, first: 2019-11-16, last: 2021-01-31, usual: *test_year}
        training_years: 1979-2019
        # These stores label no units.
        units: &era5_units
          {geopotential: m2 s-2, temperature: K, 2m_temperature: K, mean_sea_level_pressure: Pa, specific_humidity: kg/kg,
           u_component_of_wind: m/s, v_component_of_wind: m/s, wind_speed: m/s, vertical_velocity: Pa/s,
           10m_u_component_of_wind: m/s, 10m_v_component_of_wind: m/s, 10m_wind_speed: m/s,
           total_precipitation_6hr: m, total_precipitation_12hr: m, total_precipitation_24hr: m}
  graphcast-240x121: {<<: *graphcast, kwargs: {data: "{data(graphcast-240x121-store)}"}}
  graphcast-1440x721: {<<: *graphcast, kwargs: {data: "{data(graphcast-1440x721-store)}"}}

  pangu: &pangu
    <<: *era5
    kwargs: {data: "{data(pangu-store)}"}
    metadata:
      description: Pangu-Weather from ERA5, to 10 days
      licence: *by_folder
      wxlens:
        archive: *ens_years
        training_years: 1979-2017
        units: *era5_units
  pangu-240x121: {<<: *pangu, kwargs: {data: "{data(pangu-240x121-store)}"}}
  pangu-1440x721: {<<: *pangu, kwargs: {data: "{data(pangu-1440x721-store)}"}}

  gencast: &gencast
    <<: *era5
    kwargs: {data: "{data(gencast-store)}"}
    metadata:
      description: GenCast to 15 days, 56 members
      licence: Not stated by the archive
      wxlens:
        archive: &only_2020 {public: true, first: 2020-01-01, last: 2020-12-31, usual: *test_year}
        # The archive does not say which weights it used, so this runs up to its test year. Likewise for NeuralGCM.
        training_years: 1979-2019
        units: *era5_units
  gencast-240x121: {<<: *gencast, kwargs: {data: "{data(gencast-240x121-store)}"}}
  gencast-1440x721: {<<: *gencast, kwargs: {data: "{data(gencast-1440x721-store)}"}}

  neuralgcm: &neuralgcm
    <<: *era5
    kwargs: {data: "{data(neuralgcm-store)}"}
    metadata:
      description: NeuralGCM, on pressure levels only
      licence: *by_folder
      wxlens:
        archive: *only_2020
        training_years: 1979-2019
        units: *era5_units
  neuralgcm-240x121: {<<: *neuralgcm, kwargs: {data: "{data(neuralgcm-240x121-store)}"}}

  neuralgcm-ens: &neuralgcm_ens
    <<: *era5
    kwargs: {data: "{data(neuralgcm-ens-store)}"}
    metadata:
      description: NeuralGCM's ensemble of 50 members, on pressure levels only
      licence: *by_folder
      wxlens:
        archive: *only_2020
        training_years: 1979-2019
        units: *era5_units
  neuralgcm-ens-240x121: {<<: *neuralgcm_ens, kwargs: {data: "{data(neuralgcm-ens-240x121-store)}"}}

version: 2
metadata:
  description: The inputs of Ai2's climate emulator ACE2-ERA5.
aliases: {initial: initial, forcing: forcing}
user_parameters:
  year:
    cls: intake.readers.user_parameters:OptionsUserParameter
    dtype: int
    default: 1940
    options: [1940, 1950, 1979, 2001, 2020]
    description: The year of the initial conditions

data:
  initial-files: &repository
    datatype: intake.readers.datatypes:HDF5
    kwargs: {url: "https://huggingface.co/allenai/ACE2-ERA5/resolve/main/initial_conditions/ic_{year}.nc"}
    metadata: {licence: "See the repository. Made from ERA5, under the Copernicus licence", grid: 180x360 Gaussian}
    user_parameters: {}
  forcing-files:
    <<: *repository
    kwargs: {url: "https://huggingface.co/allenai/ACE2-ERA5/resolve/main/forcing_data"}

entries:
  initial: &entry
    reader: intake.readers.readers:XArrayDatasetReader
    output_instance: xarray:Dataset
    user_parameters: {}
    kwargs: {data: "{data(initial-files)}"}
    metadata:
      description: ERA5 on ACE2's layers, to start it from
      coverage: 1940, 1950, 1979, 2001 and 2020
      wxlens:
        archive: {public: true, first: 1940-01-01, last: 2020-12-31}

  forcing:
    <<: *entry
    kwargs: {data: "{data(forcing-files)}"}
    metadata:
      description: ERA5's skin temperature, sea ice and sunlight, 6-hourly, with ACE2's land and orography
      wxlens:
        archive:
          {public: true, format: netcdf, first: 1940-01-01, last: 2022-12-31, files: [{path: "forcing_{init:%Y}.nc"}]}

version: 2
metadata:
  description: Google's analysis-ready copy of ERA5.
aliases: {era5: era5}
user_parameters: {}
data:
  era5-store:
    datatype: intake.readers.datatypes:Zarr
    kwargs:
      url: gs://gcp-public-data-arco-era5/ar/full_37-1h-0p25deg-chunk-1.zarr-v3
      storage_options: {token: anon}
    metadata: {grid: 0.25°}
    user_parameters: {}
entries:
  era5:
    reader: intake.readers.readers:XArrayDatasetReader
    kwargs: {data: "{data(era5-store)}", chunks: null}
    output_instance: xarray:Dataset
    metadata:
      description: ERA5, hourly on 37 levels, up to about three months ago
      licence: Copernicus licence
      wxlens:
        archive: {public: true, first: 1940-01-01}
        accumulation: 1h
    user_parameters: {}

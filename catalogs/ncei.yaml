version: 2
metadata:
  description: Station records at NOAA's National Centers for Environmental Information.
aliases: {ghcnh: ghcnh, igra2: igra2}
user_parameters:
  ids: &text
    cls: intake.readers.user_parameters:SimpleUserParameter
    dtype: str
    default: ""
    description: The stations' identifiers, with commas between

data:
  ghcnh-files:
    datatype: intake.readers.datatypes:Parquet
    kwargs: {url: "https://www.ncei.noaa.gov/oa/global-historical-climatology-network/hourly/access/by-year"}
    metadata: {licence: NOAA open data. Some countries restrict the commercial use of their stations}
    user_parameters: {}
  igra2-files:
    datatype: intake.readers.datatypes:CSV
    kwargs: {url: "https://www.ncei.noaa.gov/data/integrated-global-radiosonde-archive/access/data-por"}
    metadata: {licence: NOAA open data}
    user_parameters: {}

entries:
  ghcnh:
    reader: intake.readers.readers:PandasParquet
    output_instance: pandas:DataFrame
    kwargs: {data: "{data(ghcnh-files)}"}
    metadata:
      description: Hourly reports of land stations, fetched by whole years
      coverage: each station's record, up to now
      stations: https://www.ncei.noaa.gov/oa/global-historical-climatology-network/hourly/doc/ghcnh-station-list.csv
      wxlens:
        archive:
          public: true
          format: table
          first: 1700-01-01
          example_station: USW00094846
          files: [{path: "{init:%Y}/parquet/GHCNh_{station}_{init:%Y}.parquet", hours: [0]}]
    user_parameters:
      start: {<<: *text, description: "The first day, by default from the experiment's starts"}
      end: {<<: *text, description: "The last day, by default from the experiment's starts and leads"}

  igra2:
    reader: intake.readers.readers:PandasCSV
    output_instance: pandas:DataFrame
    kwargs: {data: "{data(igra2-files)}"}
    metadata:
      description: Radiosondes, fetched as each station's whole record
      coverage: each station's record, up to now
      wxlens:
        archive:
          public: true
          format: table
          first: 1900-01-01
          example_station: AUM00011035
          files: [{path: "{station}-data.txt.zip"}]
    user_parameters: {}

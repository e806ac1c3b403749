version: 2
metadata:
  description: NNJA-AI, the observations that NCEP received, in one Parquet file a day. They have no quality control.
aliases: {synop: synop, metar: metar, sondes: sondes}
user_parameters:
  start: &day
    cls: intake.readers.user_parameters:SimpleUserParameter
    dtype: str
    default: ""
    description: The first day, by default from the experiment's starts
  end: {<<: *day, description: "The last day, by default from the experiment's starts and leads"}

data:
  conventional:
    datatype: intake.readers.datatypes:Parquet
    kwargs: {url: "gs://gcp-nnja-ai/data/v1/conv", storage_options: {token: anon}}
    metadata: {licence: CC BY 4.0}
    user_parameters: {}

entries:
  synop: &entry
    reader: intake.readers.readers:PandasParquet
    output_instance: pandas:DataFrame
    user_parameters: {}
    kwargs: {data: "{data(conventional)}"}
    metadata:
      description: Land stations' SYNOP reports
      wxlens:
        archive:
          <<: &daily {public: true, format: table, last: 2025-03-31}
          first: 1979-01-01
          files:
            - path: "adpsfc/NC000001/OBS_DATE={init:%Y-%m-%d}/gdas.{init:%Y%m%d}.NC000001.parquet"
              columns:
                <<: &place {OBS_TIMESTAMP: time, LAT: lat, LON: lon, SELV: elevation (m)}
                RPID: station
                TMPSQ1.TMDB: t2m (K)
                TMPSQ1.TMDP: d2m (K)
                PRSSQ1.PRES: sp (Pa)
                WNDSQ1.WSPD: ws10 (m/s)
                WNDSQ1.WDIR: wd10
            # Most stations have moved to BUFR.
            - path: "adpsfc/NC000101/OBS_DATE={init:%Y-%m-%d}/gdas.{init:%Y%m%d}.NC000101.parquet"
              first: 2020-10-22
              columns:
                <<: *place
                RPID: station
                TEMHUMDA.TMDB: t2m (K)
                TEMHUMDA.TMDP: d2m (K)
                PRESDATA.PRESSQ03.PRES: sp (Pa)
                BSYWND1.WSPD: ws10 (m/s)
                BSYWND1.WDIR: wd10

  metar:
    <<: *entry
    metadata:
      description: Airports' METAR reports
      wxlens:
        archive:
          <<: *daily
          first: 2005-01-01
          files:
            - path: "adpsfc/NC000007/OBS_DATE={init:%Y-%m-%d}/gdas.{init:%Y%m%d}.NC000007.parquet"
              columns:
                <<: *place
                MTRID.RPID: station
                MTRTMP.TMDB: t2m (K)
                MTRTMP.TMDP: d2m (K)
                MTRWND.WSPD: ws10 (m/s)
                MTRWND.WDIR: wd10

  sondes:
    <<: *entry
    metadata:
      description: Radiosondes at the standard levels
      wxlens:
        archive:
          <<: *daily
          first: 2009-12-31
          files:
            - path: "adpupa/NC002001/OBS_DATE={init:%Y-%m-%d}/gdas.{init:%Y%m%d}.NC002001.parquet"
              columns:
                <<: *place
                RPID: station
                TMDB_PRLC{pa}: t{hpa}hPa (K)
                TMDP_PRLC{pa}: td{hpa}hPa (K)
                GP10_PRLC{pa}: z{hpa}hPa (m2 s-2)
                WSPD_PRLC{pa}: ws{hpa}hPa (m/s)
                WDIR_PRLC{pa}: wd{hpa}hPa

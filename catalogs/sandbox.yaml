version: 2
metadata:
  description: A small simulated atmosphere, made on this computer when it is first read.
aliases: {truth: truth, ensemble: ensemble, climatology: climatology, observations: observations, decades: decades}
user_parameters:
  seed:
    cls: &simple intake.readers.user_parameters:SimpleUserParameter
    dtype: int
    default: 0
    description: Chooses the simulated weather and the forecasts' initial errors
  perturbation:
    cls: *simple
    dtype: float
    default: 1.0
    description: Size of the members' perturbations in analysis errors, from 0 to 3; below 1 is overconfident
data: {}
# Arguments go by position, since Intake swallows a keyword that has the name of a parameter.
entries:
  truth:
    reader: wxlens_sandbox.reader:TruthReader
    kwargs: {args: ["{seed}"]}
    output_instance: xarray:Dataset
    metadata:
      description: Simulated atmosphere, 12-hourly from January 2022 to February 2024
      wxlens: {simulated: true}
    user_parameters: {}
  ensemble:
    reader: wxlens_sandbox.reader:EnsembleReader
    kwargs: {args: ["{seed}", "{perturbation}"]}
    output_instance: xarray:Dataset
    metadata:
      description: Simulated 31-member forecasts to 10 days, from 24 starts in early 2024
      wxlens: {simulated: true}
    user_parameters: {}
  climatology:
    reader: wxlens_sandbox.reader:ClimatologyReader
    kwargs: {args: ["{seed}"]}
    output_instance: xarray:Dataset
    metadata:
      description: Mean of the simulated atmosphere over 2022 and 2023
      wxlens: {simulated: true}
    user_parameters: {}
  observations:
    reader: wxlens_sandbox.observing:ObservationReader
    kwargs: {args: ["{seed}", "{start}", "{end}", "{noise}", "{biased}", "{bias}", "{bias_from}"]}
    output_instance: pandas:DataFrame
    metadata:
      description: Simulated stations, sondes and satellite sounders that observe the simulated atmosphere
      wxlens: {simulated: true}
    user_parameters:
      start:
        cls: *simple
        dtype: str
        default: "2023-01-01"
        description: The first day or time
      end:
        cls: *simple
        dtype: str
        default: "2024-02-29"
        description: The last day or time
      noise:
        cls: *simple
        dtype: float
        default: 1.0
        description: Multiplies every instrument's noise, from 0 to 10
      biased:
        cls: *simple
        dtype: str
        default: ""
        description: A channel or station that reads too high, such as 'tsounder 2', 'europe-03' or 'europe-03 msl'
      bias:
        cls: *simple
        dtype: float
        default: 3.0
        description: By how much, in the variable's unit
      bias_from:
        cls: *simple
        dtype: str
        default: "2024-01-01"
        description: When the bias begins
  decades:
    reader: wxlens_sandbox.reader:DecadesReader
    kwargs: {args: ["{seed}", "{first_year}", "{warming}"]}
    output_instance: xarray:Dataset
    metadata:
      description: Simulated daily means with seasons and a warming trend, from October 1979 to September 2025
      wxlens: {simulated: true}
    user_parameters:
      first_year:
        cls: *simple
        dtype: int
        default: 1980
        description: The year of the first January, from 1900 to 2025
      warming:
        cls: *simple
        dtype: float
        default: 3.0
        description: Rise in the global mean temperature from the first day to the last, from 0 to 8 K
